#ifndef DTF_TRANSFORMS_GRADIENTS_MINIMIZE_H
#define DTF_TRANSFORMS_GRADIENTS_MINIMIZE_H

#include "dtf/Dialect/Annotations.h"

namespace dtf::gradients {

/// Replaces the op by gradients and updates, and adds the slots' initial values to `init`.
/// Unless `quorum` is zero, the updates take the mean gradient of that many replicas.
void expandMinimize(MinimizeOp op, unsigned quorum,
                    llvm::function_ref<mlir::func::FuncOp(VariableOp)> init);

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_MINIMIZE_H
