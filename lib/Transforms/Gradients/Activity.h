// Which values a gradient goes through.

#ifndef DTF_TRANSFORMS_GRADIENTS_ACTIVITY_H
#define DTF_TRANSFORMS_GRADIENTS_ACTIVITY_H

#include "dtf/Dialect/Expr.h"

namespace dtf::gradients {

/// The values before `request` in its block, and in the regions there, that depend on `sources`.
/// Fails if `output` also depends on them in a way whose share of the gradient would be missing.
llvm::DenseSet<mlir::Value> findActive(ExprBuilder &builder, mlir::Operation *request,
                                       mlir::Value output, mlir::ValueRange sources);

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_ACTIVITY_H
