// Variables. Most take TensorFlow 1's references and TensorFlow 2's
// handles alike.

#include "../GraphImporter.h"
#include "../Resources.h"
#include "SparseTensors.h"

#include "dtf/Dialect/Optimizers.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// A variable without a shape, such as that of `match_filenames_once`, has the rank of the first
/// value that the graph assigns to it.
static std::optional<Shape> assignedShapeOf(NodeContext &node) {
  const ImportState &state = node.importer.state;
  for (const Node &other : state.model.graph->nodes()) {
    if ((other.op() == "Assign" || other.op() == "AssignVariableOp") && other.inputs.size() == 2 &&
        other.inputs[0].node == &node.node) {
      RankedTensorType type = state.typeOfEdge(other.inputs[1]);
      return type ? std::optional(Shape(type.getRank(), kOpenDim)) : std::nullopt;
    }
  }
  return std::nullopt;
}

static void convertVariable(NodeContext &node) {
  std::optional<Shape> shape = decodeShape(node.attribute("shape").shape());
  if (!shape)
    shape = assignedShapeOf(node);
  if (!shape)
    node.builder.fail("a variable's rank must be known before the run");
  MLIRContext *context = node.builder.getContext();
  RankedTensorType held = fromTensorType(context, {toElementType(node.element("dtype")), *shape});
  auto variable = node.builder.emit<VariableOp>(VariableType::get(context, held),
                                                sharedNameOf(node.node), node.text("container"));
  node.output(variable).isReference = node.node.op() != "VarHandleOp";
}

template <typename Op>
static void convertWrite(NodeContext &node) {
  Value variable = node.variable(0);
  Expr value = node.input(1);
  node.happened(node.builder.emit<Op>(variable, value, node.after()), variable);
  if (node.flow(0).isReference)
    node.forward(0);
}

template <Combining combining>
static void convertScatter(NodeContext &node) {
  auto variable = node.resource<VariableType>(0);
  Expr indices = node.input(1);
  Expr rows = node.input(2);
  if (rows.rank() == 0 && variable.getType().getHeld().getRank() > 0) {
    Exprs shape = indices.shape();
    Exprs whole = node.shapeSource(0).shape();
    llvm::append_range(shape, llvm::drop_begin(whole));
    rows = rows.broadcast(shape);
  }
  node.happened(node.builder.emit<AssignRowsOp>(combining, variable, indices, rows, node.after()),
                variable);
  if (node.flow(0).isReference)
    node.forward(0);
}

template <typename Op>
static void convertScaleRows(NodeContext &node) {
  Value variable = node.variable(0);
  Expr indices = node.input(1), factors = node.input(2), whole = node.shapeSource(0);
  if (whole.rank() == 0)
    node.builder.fail("its variable must have rows");
  if (factors.rank() > 0)
    factors = factors.reshape(withRowsOf({indices.count()}, whole, 1));
  UpdateOp update = optimizers::buildUpdate(
      node.builder, variable, indices.flatten(), node.after(),
      [&](const Exprs &rows) { return Exprs{apply<Op>(rows[0], factors)}; });
  node.happened(update.getDone(), variable);
  if (node.flow(0).isReference)
    node.forward(0);
}

static void convertIsInitialized(NodeContext &node) {
  auto op = node.builder.emit<IsInitializedOp>(node.variable(0), node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

void addStateOps(ConverterTable &table) {
  table.add("Variable VariableV2 VarHandleOp", convertVariable);
  table.add("ReadVariableOp", [](NodeContext &node) { node.output(node.read(node.variable(0))); });
  table.add("DisableCopyOnRead", [](NodeContext &node) { node.variable(0); });
  table.add("IsVariableInitialized VarIsInitializedOp", convertIsInitialized);
  table.add("Assign AssignVariableOp", convertWrite<AssignOp>);
  table.add("AssignAdd AssignAddVariableOp", convertWrite<AssignAddOp>);
  table.add("AssignSub AssignSubVariableOp", convertWrite<AssignSubOp>);
  table.add("ScatterUpdate ResourceScatterUpdate", convertScatter<Combining::Replace>);
  table.add("ScatterAdd ResourceScatterAdd", convertScatter<Combining::Add>);
  table.add("ScatterSub ResourceScatterSub", convertScatter<Combining::Subtract>);
  table.add("ScatterMax ResourceScatterMax", convertScatter<Combining::Max>);
  table.add("ScatterMin ResourceScatterMin", convertScatter<Combining::Min>);
  table.add("ScatterMul ResourceScatterMul", convertScaleRows<MulOp>);
  table.add("ScatterDiv ResourceScatterDiv", convertScaleRows<DivOp>);
}

} // namespace dtf::import::tensorflow
