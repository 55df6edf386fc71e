// Bounds far above any real program, so that a malformed one is refused before it takes all the
// stack or the memory.

#ifndef DTF_COMPILER_LIMITS_H
#define DTF_COMPILER_LIMITS_H

#include "dtf/Support/Status.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf {

/// MLIR's parser recurses into brackets.
Status checkNesting(llvm::StringRef text);
/// Counts a function's ops once for each call, as inlining will, and the branches and loops
/// around each.
mlir::LogicalResult checkSize(mlir::ModuleOp module);

} // namespace dtf

#endif // DTF_COMPILER_LIMITS_H
