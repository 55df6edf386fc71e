#include "Round.h"

#include "../Rewriting.h"

#include "dtf/Support/Training.h"

using namespace mlir;

namespace dtf::gradients {

StringAttr groupBeside(VariableOp variable) {
  if (!groupOf(variable))
    variable->setDiscardableAttr(
        kGroupAttr,
        StringAttr::get(variable.getContext(), resourceKey(variable) + " and its slots"));
  return groupOf(variable);
}

void unifyHandles(func::FuncOp function) {
  DenseMap<std::pair<StringAttr, Type>, VariableOp> first;
  function.walk([&](VariableOp variable) {
    VariableOp &known =
        first[{StringAttr::get(function.getContext(), resourceKey(variable)), variable.getType()}];
    if (known)
      return variable.replaceAllUsesWith(known.getResult());
    known = variable;
    if (variable->getBlock() != &function.front())
      variable->moveBefore(function.front().findAncestorOpInBlock(*variable));
  });
}

Value Round::declareMeeting(VariableOp neighbour, const std::string &name) {
  builder.group = groupBeside(neighbour);
  return builder.emit<MeetingOp>(builder.getType<MeetingType>(), name, "");
}

void Round::meet(VariableOp given, VariableOp namesake, ValueRange arrived) {
  host = given;
  name = resourceKey(namesake);
  hall = declareMeeting(host, "dtf/replicas/" + name);
  replicas = builder
                 .emit<MeetOp>(RankedTensorType::get({quorum}, builder.getI64Type()),
                               builder.getType<TokenType>(), hall, quorum, arrived)
                 .getReplicas();
}

ClaimOp Round::claim(Value meeting, TypeRange offers, ValueRange variables, ValueRange after,
                     bool joins) {
  return builder.emit<ClaimOp>(RankedTensorType::get({}, builder.getI1Type()), offers,
                               builder.getType<TokenType>(), meeting, replicas, variables, after,
                               joins);
}

Value Round::onceFor(ClaimOp claim, function_ref<Value()> act) {
  auto branch =
      IfOp::create(builder, builder.location, builder.getType<TokenType>(), claim.getWon());
  OpBuilder::InsertionGuard restore(builder);
  builder.createBlock(&branch.getThenRegion());
  Value acted = act();
  Value released = builder.emit<ReleaseOp>(claim.getMeeting(), acted);
  YieldOp::create(builder, builder.location, released);
  builder.createBlock(&branch.getElseRegion());
  YieldOp::create(builder, builder.location, claim.getDone());
  return branch.getResult(0);
}

Value Round::count(ValueRange applied, Value counter) {
  builder.group = groupBeside(host);
  auto type = builder.getType<VariableType>(RankedTensorType::get({}, builder.getI64Type()));
  SmallVector<Value> counters{builder.emit<VariableOp>(type, strCat(kRoundPrefix, name), "")};
  // In an imported graph, only a node can have a home and be saved.
  for (OriginOp origin : host->getParentOfType<func::FuncOp>().getOps<OriginOp>()) {
    Operation *rounds = counters.front().getDefiningOp();
    NodeOp node = describeAsNode(origin, rounds, strCat(kRoundPrefix, name));
    rounds->setDiscardableAttr(kGroupAttr, node.getNodeNameAttr());
  }
  if (counter)
    counters.push_back(counter);
  return onceFor(claim(hall, {}, counters, applied), [&] {
    return builder.join(llvm::map_to_vector(counters, [&](Value each) -> Value {
      return builder.emit<AssignAddOp>(each, builder.integer(1), ValueRange());
    }));
  });
}

} // namespace dtf::gradients
