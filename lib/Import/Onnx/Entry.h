#ifndef DTF_IMPORT_ONNX_ENTRY_H
#define DTF_IMPORT_ONNX_ENTRY_H

#include "Model.h"

#include "dtf/Import/Request.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf::import::onnx {

/// Adds `@main`, which is the part of the graph that the request needs. It reports as
/// `FrontEnd::importInto` does.
Status importEntry(const Model &model, const ImportRequest &request, mlir::ModuleOp module);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_ENTRY_H
