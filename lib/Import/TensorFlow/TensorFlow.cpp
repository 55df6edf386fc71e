#include "TensorFlow.h"

#include "Entry.h"
#include "Inspect.h"
#include "Models/Scopes.h"
#include "Resources.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// The key of the variable that the model calls its global step, if it has one.
std::optional<std::string> globalStepOf(const Model &model) {
  std::vector<std::string> names = model.nodesIn("global_step");
  for (const tf::VariableDef &variable : model.messagesIn<tf::VariableDef>("global_step"))
    names.push_back(variable.variable_name());
  Result<Edge> edge = model.graph->resolve(names.empty() ? "" : names.front());
  return edge.ok() ? sharedKeyOf(*edge->node) : std::nullopt;
}

/// For an entry that nobody has asked for, whose faults must not stop the others.
void importOrErase(const Model &model, const SavedNames &savedNames, const Selection &selection,
                   func::FuncOp entry) {
  ScopedDiagnosticHandler silence(entry->getContext(), [](Diagnostic &) {});
  try {
    importEntry(model, savedNames, selection, entry);
  } catch (const InvalidOp &) {
    entry->dropAllReferences();
    entry.erase();
  }
}

class TensorFlowFrontEnd : public FrontEnd {
public:
  bool recognizes(const SourceFile &source) const override {
    return source.isBinaryModel() || isTextModel(source);
  }

  Result<std::string> inspect(const SourceFile &source) const override {
    DTF_ASSIGN(std::unique_ptr<Model> model, Model::parse(source));
    return describeModel(*model);
  }

  Status importInto(ModuleOp module, const SourceFile &source,
                    const ImportRequest &request) const override {
    DTF_ASSIGN(std::unique_ptr<Model> model, Model::parse(source));
    DTF_TRY(scopeResources(*model, request.isExtensible));
    SavedNames savedNames = findSavedNames(*model);
    DTF_ASSIGN(std::vector<Selection> selections, selectEntries(*model, request));
    OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
    for (const Selection &selection : selections) {
      auto entry = func::FuncOp::create(builder, module.getLoc(), selection.name,
                                        builder.getFunctionType({}, {}));
      entry.addEntryBlock();
      if (!model->checkpoint.empty())
        entry->setAttr(kCheckpointAttr, builder.getStringAttr(model->checkpoint));
      if (std::optional<std::string> key = globalStepOf(*model))
        entry->setAttr(kGlobalStepAttr, builder.getStringAttr(*key));
      if (&selection == &selections.front() || !selection.name.starts_with(kSetupPrefix))
        importEntry(*model, savedNames, selection, entry);
      else
        importOrErase(*model, savedNames, selection, entry);
    }
    return {};
  }
};

} // namespace

const FrontEnd &frontEnd() {
  static const TensorFlowFrontEnd instance;
  return instance;
}

} // namespace dtf::import::tensorflow
