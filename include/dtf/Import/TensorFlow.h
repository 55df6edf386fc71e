#ifndef DTF_IMPORT_TENSORFLOW_H
#define DTF_IMPORT_TENSORFLOW_H

#include "dtf/Import/Request.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace dtf {

/// Whether a file is more likely one of TensorFlow's, whole or damaged, than MLIR.
bool looksLikeTensorFlow(llvm::StringRef contents);

/// Imports a GraphDef or a MetaGraphDef, binary or text, as the function `@main`. On failure, it
/// emits diagnostics and returns null.
mlir::OwningOpRef<mlir::ModuleOp> importTensorFlow(mlir::MLIRContext &context,
                                                   llvm::StringRef contents, llvm::StringRef path,
                                                   const ImportRequest &request);

} // namespace dtf

#endif // DTF_IMPORT_TENSORFLOW_H
