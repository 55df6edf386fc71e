// Which values each of their users' loops should compute for itself, rather than read.

#ifndef DTF_TRANSFORMS_FUSION_REPEATING_H
#define DTF_TRANSFORMS_FUSION_REPEATING_H

#include "dtf/Dialect/Fusion.h"

namespace dtf {

/// Whether the op can be part of a loop over its result's elements.
bool isPointwise(mlir::Operation *op);

/// Beside views, that is one cheap step from a tensor that is stored anyway, as a gradient needs
/// `0.5 * x` of a GELU.
bool isWorthRepeating(mlir::Operation *op);

/// A GPU has far more arithmetic than bandwidth. So it also repeats longer work, as long as that
/// reads no more than the value itself would take. The block must not be fused yet.
llvm::DenseSet<mlir::Operation *> findWorthRepeatingOnGpu(mlir::Block &block);

} // namespace dtf

#endif // DTF_TRANSFORMS_FUSION_REPEATING_H
