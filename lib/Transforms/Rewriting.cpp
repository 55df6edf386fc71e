#include "Rewriting.h"

#include "dtf/Dialect/Datasets.h"

using namespace mlir;

namespace dtf {

void forEachScheduledBlock(Block &block, function_ref<void(Block &)> visit) {
  visit(block);
  for (Operation &op : block)
    if (isControlFlow(&op) || hasFunctions(&op))
      for (Region &region : op.getRegions())
        forEachScheduledBlock(region.front(), visit);
}

void replaceInputs(Operation *op, function_ref<Value(Value)> replacement) {
  op->walk([&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands())
      if (user == op || !op->isAncestor(operand.get().getParentBlock()->getParentOp()))
        operand.set(replacement(operand.get()));
  });
}

SmallVector<Operation *> producersOf(Operation *op) {
  SmallVector<Operation *> producers;
  for (Value input : inputsOf(op))
    if (Operation *source = input.getDefiningOp(); source && source->getBlock() == op->getBlock())
      producers.push_back(source);
  return producers;
}

std::string nodeNameFor(Operation *op) {
  if (StringRef name = nameIn(op->getLoc()); !name.empty())
    return name.str();
  auto position = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return strCat(op->getName().stripDialect().str(),
                position ? strCat("@", position.getLine()) : "");
}

bool isImportedNode(NodeOp node) {
  return !node.getUnused() && !node.getKind().starts_with("dtf.");
}

NodeOp describeAsNode(OriginOp origin, Operation *op, StringRef name) {
  OpBuilder builder = OpBuilder::atBlockEnd(origin.getBody());
  NodeOp::Properties properties;
  properties.node_name = builder.getStringAttr(name);
  properties.kind = op->getName().getIdentifier();
  if (StringAttr group = groupOf(op))
    properties.colocated = builder.getArrayAttr(group);
  if (auto resource = dyn_cast<ResourceOpInterface>(op)) {
    // An iterator belongs with its worker, so rules for resources pass it by.
    if (!isPipelineOp(op))
      properties.resource = builder.getI64IntegerAttr(knownBytesOf(op->getResult(0).getType()));
    properties.shared_as = builder.getStringAttr(resourceKey(resource));
    auto table = dyn_cast<TableOp>(op);
    if (isa<VariableOp>(op) || (table && !table.getIsPrivate()))
      properties.declares = TypeAttr::get(op->getResult(0).getType());
  }
  auto node = NodeOp::create(builder, op->getLoc(), TypeRange(), ValueRange(), properties);
  setDevice(node, deviceOf(op));
  return node;
}

} // namespace dtf
