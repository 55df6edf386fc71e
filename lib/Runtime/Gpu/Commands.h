#ifndef DTF_RUNTIME_GPU_COMMANDS_H
#define DTF_RUNTIME_GPU_COMMANDS_H

#include "Blas.h"
#include "Dnn.h"

#include <span>
#include <vector>

namespace dtf::gpu {

struct Grid {
  int64_t x = 1, y = 1;
};

enum class Copy : uint8_t { HostToDevice, DeviceToHost, DeviceToDevice };

/// Work for a stream, written down as words. Two lists with the same words do the same.
class Commands {
public:
  void launch(Function function, Grid grid, std::span<const uint64_t> parameters);
  /// The host's side must be pinned.
  void copy(Copy direction, Address to, Address from, uint64_t bytes);
  void zero(Address to, uint64_t bytes);
  void multiply(Blas &blas, const Product &product, const Operands &operands);
  void convolve(Dnn &dnn, const Dnn::Plan &plan, const ConvolutionOperands &operands);

  /// Issues the commands from word `begin` to word `end`, and stops at one that is refused.
  Status issue(Stream stream, size_t begin, size_t end) const;

  const std::vector<uint64_t> &contents() const { return words; }
  size_t size() const { return count; }
  void clear();

private:
  enum class Kind : uint8_t { Launch, Copy, Zero, Multiply, Convolve };

  template <typename Command>
  void append(Kind kind, const Command &command);

  std::vector<uint64_t> words;
  size_t count = 0;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_COMMANDS_H
