#include "dtf/Dialect/OpRules.h"

#include "dtf/Dialect/Dims.h"

using namespace mlir;

namespace dtf {

SizeRule SizeRule::broadcast(ValueRange tensors, int64_t fromEnd) {
  SizeRule rule{Kind::Broadcast};
  for (Value tensor : tensors)
    if (int64_t axis = typeOf(tensor).getRank() - fromEnd; axis >= 0)
      rule.sources.emplace_back(tensor, axis);
  return rule;
}

SizeRule SizeRule::ofMovedAxis(Operation *op, int64_t axis) {
  int64_t source = inputAxesOf(op)[axis];
  return source < 0 ? SizeRule{Kind::One} : of(op->getOperand(0), source);
}

SizeRule SizeRule::givenTo(Operation *op, int64_t axis) {
  unsigned index = typeOf(op->getResult(0)).getDynamicDimIndex(axis);
  return {Kind::Held, {{cast<SizedOpInterface>(op).getSizes()[index], -1}}};
}

ShardingRule &ShardingRule::add(ArrayRef<int64_t> operandAxes, int64_t resultAxis) {
  factors.push_back({llvm::to_vector<3>(operandAxes), resultAxis});
  factors.back().operands.resize(op->getNumOperands(), Factor::kNone);
  return *this;
}

ShardingRule &ShardingRule::addReduced(ArrayRef<int64_t> operandAxes, Reduction reduction) {
  add(operandAxes, Factor::kNone).factors.back().reduction = reduction;
  return *this;
}

ShardingRule &ShardingRule::addAllBut(int64_t excluded, unsigned numOperands) {
  for (int64_t axis : llvm::seq(typeOf(op->getResult(0)).getRank()))
    if (axis != excluded)
      add(SmallVector<int64_t>(numOperands, axis), axis);
  return *this;
}

ShardingRule &ShardingRule::addMovedAxes() {
  for (auto [axis, source] : llvm::enumerate(inputAxesOf(op)))
    if (source >= 0)
      add(source, static_cast<int64_t>(axis));
  return *this;
}

ShardingRule &ShardingRule::addBroadcastAxes(ValueRange operands, int64_t ownOfOperands,
                                             int64_t ownOfResult) {
  int64_t rank = typeOf(op->getResult(0)).getRank() - ownOfResult;
  for (int64_t axis : llvm::seq(rank)) {
    auto aligned = llvm::map_to_vector(operands, [&](Value operand) {
      int64_t own = axis - rank + typeOf(operand).getRank() - ownOfOperands;
      return own < 0 || typeOf(operand).getDimSize(own) == 1 ? Factor::kNone : own;
    });
    add(aligned, axis).factors.back().broadcasts = true;
  }
  return *this;
}

SizeRule sizeRuleOf(OpResult result, int64_t axis) {
  auto op = dyn_cast<SizeRuleOpInterface>(result.getOwner());
  return op ? op.getSizeRule(result.getResultNumber(), axis) : SizeRule::opaque();
}

ShardingRule shardingRuleOf(Operation *op, Dims &dims) {
  auto sharding = dyn_cast<ShardingOpInterface>(op);
  ShardingRule rule = sharding ? sharding.getShardingRule(dims) : ShardingRule::collecting(op);
  if (!rule.factors.empty() && isa<BoxType>(getElementTypeOrSelf(op->getResult(0))))
    rule.factors.clear();
  return rule;
}

Aliasing aliasingOf(Operation *op) {
  auto aliasing = dyn_cast<AliasingOpInterface>(op);
  return aliasing ? aliasing.getAliasing() : Aliasing::Possible;
}

} // namespace dtf
