#ifndef DTF_RUNTIME_KERNELS_GEMM_H
#define DTF_RUNTIME_KERNELS_GEMM_H

#include "dtf/Support/KernelAbi.h"
#include "dtf/Support/Tensor.h"

namespace dtf {

/// A matrix in memory. Strides count elements, and one of the two is 1.
struct MatrixView {
  std::byte *data;
  int64_t rowStride, columnStride;
};

/// Multiplies matrices in blocks that fit the caches, with the generated register tiles.
class Gemm {
public:
  /// `type` is one of `matmul::kElementTypes`.
  Gemm(ElementType type, InstructionSet set);

  /// The columns of the widest tile.
  int64_t panelWidth() const { return lanes * matmul::maxVectors(set); }
  /// The most columns that `multiply` takes at once at this depth.
  int64_t maxColumns(int64_t depth) const;

  /// Sets `c`, whose columns are adjacent, to `a` times `b`. Returns false if memory runs out.
  bool multiply(MatrixView a, MatrixView b, MatrixView c, int64_t rows, int64_t columns,
                int64_t depth) const;

private:
  struct Panels;

  MatrixView at(MatrixView matrix, int64_t row, int64_t column) const;
  void multiplyPanels(MatrixView a, const Panels &b, MatrixView c, int64_t rows, int64_t columns,
                      int64_t depth, bool accumulate) const;

  const matmul::Kernels &kernels;
  InstructionSet set;
  int64_t elementBytes, lanes;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_GEMM_H
