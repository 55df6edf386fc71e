#include "NodeLog.h"

#include "../Rewriting.h"

using namespace mlir;

namespace dtf::optimize {

/// The ops in the body of an update are not placed on their own.
static bool isScheduled(Operation *op) {
  return isa<func::FuncOp>(op->getParentOp()) || isControlFlow(op->getParentOp());
}

NodeLog::NodeLog(func::FuncOp function, std::function<bool(Operation *)> isKept)
    : function(function), isKept(std::move(isKept)) {
  for (OriginOp origin : function.getOps<OriginOp>()) {
    for (NodeOp node : origin.getOps<NodeOp>()) {
      nodes[node.getNodeNameAttr()] = node;
      isImported |= isImportedNode(node);
    }
  }
}

bool NodeLog::mayChange(Operation *op) const { return isScheduled(op) && !isKept(op); }

NodeOp NodeLog::nodeOf(Operation *op) const {
  return deviceOf(op) ? NodeOp() : nodes.lookup(groupOf(op));
}

NodeLog::Request NodeLog::requestOf(Operation *op) const {
  if (NodeOp node = nodeOf(op))
    return {deviceOf(node), node.getColocatedAttr(), node.getFollowsAttr()};
  StringAttr group = groupOf(op);
  return {deviceOf(op), group ? ArrayAttr::get(op->getContext(), group) : ArrayAttr(), {}};
}

NodeOp NodeLog::describe(Operation *op) {
  if (names.empty()) {
    function.walk([&](Operation *each) {
      if (StringAttr group = groupOf(each))
        names.insert(group);
      if (auto node = dyn_cast<NodeOp>(each)) {
        names.insert(node.getNodeName());
        if (ArrayAttr others = node.getColocatedAttr())
          names.insert_range(others.getAsValueRange<StringAttr>());
      }
    });
  }
  std::string name = nodeNameFor(op);
  if (!names.insert(name).second)
    names.insert(name += strCat("#", names.size()));
  return describeAsNode(originOf(function), op, name);
}

void NodeLog::giveNode(Operation *op) {
  if (nodeOf(op))
    return;
  NodeOp node = describe(op);
  nodes[node.getNodeNameAttr()] = node;
  setDevice(op, {});
  op->setDiscardableAttr(kGroupAttr, node.getNodeNameAttr());
}

void NodeLog::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint before) {
  if (!before.isSet())
    created.insert(op);
}

void NodeLog::notifyOperationErased(Operation *op) {
  if (created.erase(op) || !isScheduled(op) || op->hasTrait<OpTrait::IsTerminator>() ||
      isControlFlow(op) || nodeOf(op))
    return;
  // The placer lists the constants of a hand-written program, but no other op that is everywhere.
  if (!isEverywhere(op) || hasRequest(op) || (isa<ConstantOp>(op) && !isImported))
    removed[{op->getLoc(), op->getName()}] = describe(op);
}

void NodeLog::finish() {
  for (Operation *op : created) {
    if (auto twin = removed.find({op->getLoc(), op->getName()});
        twin != removed.end() && !nodeOf(op)) {
      twin->second.erase();
      removed.erase(twin);
    }
  }
}

} // namespace dtf::optimize
