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

/// An update that is given a product in blocks finds their rows so many elements apart. That is no
/// power of two, so that they do not compete for the same sets of a cache.
constexpr int64_t kBlockPitch = 1040;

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

} // namespace dtf

#endif // DTF_SUPPORT_KERNELABI_H
