#ifndef DTF_COMPILER_SOURCENAMES_H
#define DTF_COMPILER_SOURCENAMES_H

#include "mlir/IR/BuiltinOps.h"

namespace dtf {

/// Gives what was parsed from `source` the names that it has there: `%loss = ...` becomes the node
/// `loss`, and an entry's arguments and results can be fed and fetched by theirs.
void attachSourceNames(mlir::ModuleOp module, llvm::StringRef source);

} // namespace dtf

#endif // DTF_COMPILER_SOURCENAMES_H
