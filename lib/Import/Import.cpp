#include "dtf/Import/Import.h"

#include "Onnx/Onnx.h"
#include "TensorFlow/TensorFlow.h"

#include "dtf/Dialect/Expr.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace dtf {

/// TensorFlow's binary files have no mark of their own, so it comes last and takes what is left.
static const import::FrontEnd &frontEndFor(const SourceFile &source) {
  static const import::FrontEnd *const all[] = {
      &import::onnx::frontEnd(),
      &import::tensorflow::frontEnd(),
  };
  return **std::find_if(std::begin(all), std::end(all) - 1,
                        [&](const import::FrontEnd *each) { return each->recognizes(source); });
}

bool isModel(const SourceFile &source) { return frontEndFor(source).recognizes(source); }

Result<std::string> inspectModel(const SourceFile &source) {
  return frontEndFor(source).inspect(source);
}

OwningOpRef<ModuleOp> importModel(MLIRContext &context, const SourceFile &source,
                                  const ImportRequest &request) {
  context.loadDialect<DtfDialect, func::FuncDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(FileLineColLoc::get(&context, source.path, 0, 0));
  Status status;
  try {
    status = frontEndFor(source).importInto(*module, source, request);
  } catch (const InvalidOp &) {
    return nullptr;
  }
  if (Status unchanged = source.checkUnchanged(); !unchanged.ok())
    status = unchanged;
  if (!status.ok()) {
    emitStatus(module->getLoc(), status);
    return nullptr;
  }
  // Taking shapes apart leaves ops that nothing uses.
  for (auto entry : module->getOps<func::FuncOp>())
    entry.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
  if (failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace dtf
