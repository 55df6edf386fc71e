// A 2-D convolution or one of its gradients, and the engines that cuDNN offers for it.

#ifndef DTF_TEST_CUDA_STANDIN_CONVOLUTION_H
#define DTF_TEST_CUDA_STANDIN_CONVOLUTION_H

#include "Driver.h"

#include <cudnn.h>

namespace standin {

struct Tensor {
  Type element() const;
  int64_t count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  uint64_t bytes() const { return count() * element().bytes(); }

  int64_t id, alignment;
  cudnnDataType_t type;
  /// In the order N, C, H, W or K, C, R, S, whatever the order in memory.
  std::array<int64_t, 4> sizes, strides;
};

/// All but the last have a flaw, which their notes admit to.
enum class Engine : uint8_t {
  Unplannable,
  DownConverting,
  Tf32,
  Reduced,
  Winograd,
  Fft,
  Nondeterministic,
  Sound
};

struct Convolution {
  /// Each is the position in `tensors` of what it computes.
  enum Kind : uint8_t { Data, Filter, Forward };
  using Pair = std::array<int64_t, 2>;

  /// Fails unless the sizes fit.
  void check() const;
  /// In the heuristic's order.
  std::vector<Engine> engines(cudnnBackendHeurMode_t mode) const;
  std::vector<cudnnBackendNumericalNote_t> notesOf(Engine engine) const;
  std::string describe(Engine engine) const;
  void solve(Engine engine, int device, const std::array<uint64_t, 3> &addresses) const;

  Kind kind;
  /// The input, the filter and the output of the forward pass, or their gradients.
  std::array<Tensor, 3> tensors;
  cudnnDataType_t compute;
  Pair strides, dilations, before, after;
  double alpha, beta;
};

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_CONVOLUTION_H
