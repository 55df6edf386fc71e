#ifndef DTF_SUPPORT_KERNELABI_H
#define DTF_SUPPORT_KERNELABI_H

// What generated code and the runtime agree on.

#include "dtf/Support/ElementType.h"
#include "dtf/Support/InstructionSet.h"

namespace dtf {

/// Changes whenever code compiled earlier would be called wrongly.
constexpr uint32_t kKernelAbiVersion = 1;

/// Computes share `part` of `parts` of a fused loop. Shares write disjoint memory; they never
/// block and never fail. `buffers` holds the dense inputs, the dense results, the evaluated
/// dimension steps (i64), and a flag (i32) that is set when the step is cancelled.
using GeneratedKernel = void (*)(void *const *buffers, int64_t part, int64_t parts);

/// A kernel's sizes come from a list of steps, each a kind and two operands `a` and `b`.
enum class DimStep : uint8_t {
  /// The size `a`.
  Constant = 0,
  /// Dimension `b` of input `a`.
  InputDim = 1,
  /// The value of the scalar input `a`.
  InputValue = 2,
  /// Steps `a` and `b` broadcast against each other.
  Broadcast = 3,
  /// Step `b`, to which step `a` must broadcast.
  Expand = 4,
  /// Step `b`, which step `a` must equal.
  Equal = 5,
};

/// The matmul building blocks, which are generated when dtf is built. Strides count elements.
namespace matmul {

constexpr std::array kElementTypes = {ElementType::F32, ElementType::F64, ElementType::I32,
                                      ElementType::I64};
constexpr int kMaxRows = 8;
constexpr int kMaxVectors = 4;

/// The widest register tile, in vectors.
constexpr int maxVectors(InstructionSet set) { return set == InstructionSet::Avx512 ? 4 : 2; }
/// The tallest tile of that width whose sums and operands all fit in registers.
constexpr int maxRows(InstructionSet set, int vectors) {
  if (vectors < maxVectors(set))
    return kMaxRows;
  return set == InstructionSet::Portable ? 4 : 6;
}

/// Multiplies a few rows of A by a panel of B into one register tile, and stores or adds its first
/// `columns` columns to C. It reads whole vectors of B.
using Tile = void (*)(const void *a, const void *b, void *c, int64_t depth, int64_t aRowStride,
                      int64_t aDepthStride, int64_t bStride, int64_t cStride, int64_t columns,
                      int64_t accumulate);

/// Copies `depth` by `columns` elements into a panel with rows `width` apart, padding each with
/// zeros to a whole vector. `stride` is the source's stride that is not 1.
using Pack = void (*)(const void *source, void *panel, int64_t depth, int64_t columns,
                      int64_t stride, int64_t width);

/// The symbol `dtf_matmul_kernels` holds one of these for each instruction set and element type.
struct Kernels {
  /// For a source whose columns are adjacent.
  Pack pack;
  /// For a source that is contiguous along the depth.
  Pack packTransposed;
  /// By vectors - 1 and rows - 1; null beyond the limits above.
  std::array<std::array<Tile, kMaxRows>, kMaxVectors> tiles;
};

} // namespace matmul
} // namespace dtf

#endif // DTF_SUPPORT_KERNELABI_H
