// From a model, which is a file of another framework, to the dialect. Its contents tell its format.

#ifndef DTF_IMPORT_IMPORT_H
#define DTF_IMPORT_IMPORT_H

#include "dtf/Import/Request.h"
#include "dtf/Support/SourceFile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace dtf {

/// Whether a file is more likely a model, whole or damaged, than MLIR.
bool isModel(const SourceFile &source);

/// Says what a user needs to know of a model in order to run it.
Result<std::string> inspectModel(const SourceFile &source);

/// The first function is the one asked for: `@main`, or the signature. The large constants of a
/// stored file become parameters. On failure, it emits diagnostics and returns null.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, const SourceFile &source,
                                              const ImportRequest &request);

} // namespace dtf

#endif // DTF_IMPORT_IMPORT_H
