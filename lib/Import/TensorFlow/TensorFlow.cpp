#include "dtf/Import/TensorFlow.h"

#include "Entry.h"
#include "Models/Scopes.h"
#include "Resources.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Expr.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace dtf {

/// The key of the variable that the model calls its global step, if it has one.
static std::optional<std::string> globalStepOf(const import::Model &model) {
  std::vector<std::string> names = model.nodesIn("global_step");
  for (const tf::VariableDef &variable : model.messagesIn<tf::VariableDef>("global_step"))
    names.push_back(variable.variable_name());
  Result<import::Edge> edge = model.graph->resolve(names.empty() ? "" : names.front());
  return edge.ok() ? import::sharedKeyOf(*edge->node) : std::nullopt;
}

OwningOpRef<ModuleOp> importTensorFlow(MLIRContext &context, StringRef contents, StringRef path,
                                       const ImportRequest &request) {
  context.loadDialect<DtfDialect, func::FuncDialect>();
  Location file = FileLineColLoc::get(&context, path, 0, 0);
  auto failWith = [&](const Status &status) {
    emitError(file) << status.message();
    return nullptr;
  };
  Result<std::unique_ptr<import::Model>> parsed = import::Model::parse(contents, path.str());
  if (!parsed.ok())
    return failWith(parsed.status());
  import::Model &model = **parsed;
  import::scopeResources(model, request.isExtensible ? "" : contents);
  import::SavedNames savedNames = import::findSavedNames(model);
  Result<std::vector<import::Selection>> selections = import::selectEntries(model, request);
  if (!selections.ok())
    return failWith(selections.status());

  OwningOpRef<ModuleOp> module = ModuleOp::create(file);
  OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
  for (const import::Selection &selection : *selections) {
    auto entry =
        func::FuncOp::create(builder, file, selection.name, builder.getFunctionType({}, {}));
    entry.addEntryBlock();
    if (!model.checkpoint.empty())
      entry->setAttr(kCheckpointAttr, builder.getStringAttr(model.checkpoint));
    if (std::optional<std::string> key = globalStepOf(model))
      entry->setAttr(kGlobalStepAttr, builder.getStringAttr(*key));
    try {
      import::importEntry(model, savedNames, selection, entry);
    } catch (const InvalidOp &) {
      return nullptr;
    }
  }
  if (failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace dtf
