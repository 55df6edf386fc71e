// What the converters of tf.data's ops share. The flow of a dataset or an iterator has contents
// whose fields are those of its components, for the ones that are variants.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_DATA_STAGES_H
#define DTF_IMPORT_TENSORFLOW_OPS_DATA_STAGES_H

#include "../../GraphImporter.h"

#include "dtf/Dialect/Datasets.h"

namespace dtf::import::tensorflow {

/// What is known of one component of a dataset's elements.
struct Component {
  mlir::RankedTensorType type;
  Contents *contents = nullptr;
};
using Components = llvm::SmallVector<Component>;

/// Of a dataset or an iterator.
Components componentsIn(const Flow &handle);
/// Of an element, whose flows must be tensors.
Components componentsFrom(NodeContext &node, llvm::ArrayRef<Flow> tensors);
llvm::SmallVector<mlir::RankedTensorType> typesOf(const Components &components);
/// The flow of a dataset or an iterator that the node makes. `part` tells several apart.
Flow handleFlow(NodeContext &node, mlir::Value handle, const Components &components,
                llvm::StringRef part = "");

/// The shape that the node's `output_shapes` give a component; nothing for an unknown rank.
std::optional<Shape> declaredShapeOfComponent(const NodeContext &node, size_t index);
/// With the sizes that the node's `output_shapes` add.
Components refinedByNode(const NodeContext &node, Components components);

/// An input that is a dataset.
Flow datasetInput(NodeContext &node, size_t index = 0);
/// Inputs that are tensors or resources, with all that is known of them.
Flows flowsOfInputs(NodeContext &node, size_t first, size_t count);
/// The number of types in a list attribute.
size_t lengthOf(const NodeContext &node, const std::string &attribute);
/// The strings of an input that must be known before the run.
std::vector<std::string> constantTexts(NodeContext &node, size_t index);
std::string constantText(NodeContext &node, size_t index);

/// A stage's settings, from scalar integers or bools.
struct StageSettings {
  StageSettings(std::initializer_list<Expr> scalars);

  llvm::SmallVector<mlir::Value> dynamic;
  llvm::SmallVector<int64_t> values;
};

/// Builds a stage whose op has no regions.
template <typename Op, typename... Arguments>
Flow emitStage(NodeContext &node, const Components &components, Arguments &&...arguments) {
  auto op = node.builder.emit<Op>(DatasetType::get(node.builder.getContext(), typesOf(components)),
                                  std::forward<Arguments>(arguments)...);
  return handleFlow(node, op.getResult(), components, Op::getOperationName());
}

/// Builds an op with regions in three steps: this, `writeFunction` for each, and `finishStage`.
template <typename Op, typename... Arguments>
Op beginStage(NodeContext &node, Arguments &&...arguments) {
  return Op::create(node.builder, node.builder.location, mlir::Type(node.builder.getNoneType()),
                    std::forward<Arguments>(arguments)...);
}

using FunctionWriter = llvm::function_ref<Flows(Flows arguments)>;
/// Fills the region with a function that takes the likes of `parameters`, and returns its results.
Flows writeFunction(NodeContext &node, mlir::Region &region, llvm::ArrayRef<Flow> parameters,
                    FunctionWriter write);
/// For a writer: calls the function that an attribute names, with `captured` as its last arguments.
Flows callFunction(NodeContext &node, const std::string &attribute, Flows arguments,
                   llvm::ArrayRef<Flow> captured);
/// For a writer: opens the results of unknown rank, from number `first` on, to which the node's
/// `output_shapes` give one after `batchRank` axes.
Flows withDeclaredRanks(NodeContext &node, Flows results, size_t first = 0, size_t batchRank = 0);
/// Stand-ins for the tensors of an element, as parameters.
Flows parametersFor(const Components &components, mlir::Block &holder);
/// Gives the op its type, that of a dataset or an iterator, and checks it.
Flow finishStage(NodeContext &node, mlir::Operation *op, const Components &components);
/// The one dataset among a function's results.
Flow onlyDataset(NodeContext &node, llvm::ArrayRef<Flow> results);

/// Applies a function to each element. A null `parallel` is 1.
Flow mapStage(NodeContext &node, const Flow &input, Expr parallel, bool mayEnd,
              FunctionWriter write, bool givesNodeOutput = true);
Flow batchStage(NodeContext &node, const Flow &input, Expr size, Expr dropsRemainder);
Flow rangeStage(NodeContext &node, Expr from, Expr to, Expr step);

/// Converts an op that the node is composed of, and returns its outputs.
Flows convertPart(NodeContext &node, tf::NodeDef part, Flows inputs, const Flow &control);

void addDatasetSources(ConverterTable &table);
void addDatasetStages(ConverterTable &table);
void addDatasetFunctions(ConverterTable &table);

/// Each entry is placed by itself, but all must give an iterator the same home. So it is tied to
/// the resources that any of its datasets captures.
void recordHomesOfIterators(GraphImporter &importer, const Graph &graph);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_DATA_STAGES_H
