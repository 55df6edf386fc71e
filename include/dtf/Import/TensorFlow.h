#ifndef DTF_IMPORT_TENSORFLOW_H
#define DTF_IMPORT_TENSORFLOW_H

#include "dtf/Import/Request.h"
#include "dtf/Support/Status.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace dtf {

/// Whether a file is more likely one of TensorFlow's, whole or damaged, than MLIR.
bool looksLikeTensorFlow(llvm::StringRef contents);

/// Lists a file's inputs, likely outputs, signatures, variables, devices and unsupported ops.
Result<std::string> inspectTensorFlow(llvm::StringRef contents, llvm::StringRef path);

/// Imports a GraphDef, a MetaGraphDef or a SavedModel's `saved_model.pb`, binary or text. The first
/// function is the one asked for: `@main`, or the signature. On failure, it emits diagnostics and
/// returns null.
mlir::OwningOpRef<mlir::ModuleOp> importTensorFlow(mlir::MLIRContext &context,
                                                   llvm::StringRef contents, llvm::StringRef path,
                                                   const ImportRequest &request);

} // namespace dtf

#endif // DTF_IMPORT_TENSORFLOW_H
