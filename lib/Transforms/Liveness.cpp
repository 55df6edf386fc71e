#include "Liveness.h"

using namespace mlir;

namespace dtf {

void Liveness::need(Value value) {
  if (values.insert(value).second)
    pending.push_back(value);
}

void Liveness::need(Operation *op) {
  if (isa<func::FuncOp>(op) || !ops.insert(op).second)
    return;
  need(op->getParentOp());
  if (auto branch = dyn_cast<IfOp>(op))
    need(branch.getPredicate());
  else if (auto loop = dyn_cast<WhileOp>(op))
    need(loop.getCondition().getPredicate());
  else
    for (Value input : inputsOf(op))
      need(input);
}

void Liveness::followValue(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  need(owner);
  for (Value source : incomingValuesOf(value))
    need(source);
  // A loop's result and its body's argument are one operand of its condition, so they stay
  // together.
  auto loop = dyn_cast<WhileOp>(owner);
  if (loop && value.getParentRegion() != &loop.getConditionRegion()) {
    need(loop.getResult(index));
    need(loop.getBodyRegion().getArgument(index));
  }
}

void Liveness::propagate() {
  while (!pending.empty())
    followValue(pending.pop_back_val());
}

void Liveness::narrow(Operation *op) const {
  auto deadAmong = [&](ValueRange range, unsigned skipped = 0) {
    BitVector dead(skipped);
    for (Value value : range)
      dead.push_back(!isLive(value));
    return dead;
  };
  BitVector deadResults = deadAmong(op->getResults());
  auto loop = dyn_cast<WhileOp>(op);
  BitVector deadCarried = loop ? deadAmong(loop.getConditionRegion().getArguments()) : BitVector();
  if (loop) {
    loop.getCondition()->eraseOperands(deadAmong(op->getResults(), 1));
    loop.getYield()->eraseOperands(deadCarried);
    loop->eraseOperands(deadCarried);
  }
  for (Region &region : op->getRegions()) {
    if (!loop)
      region.front().back().eraseOperands(deadResults);
    sweep(region.front());
    if (loop)
      region.front().eraseArguments(region.getRegionNumber() == 0 ? deadCarried : deadResults);
  }
  if (deadResults.none())
    return;
  auto kept = llvm::filter_to_vector(ValueRange(op->getResults()),
                                     [&](Value result) { return isLive(result); });
  Operation *narrowed = rebuild(op, op->getOperands(), ValueRange(kept).getTypes());
  for (auto [result, replacement] : llvm::zip(kept, narrowed->getResults()))
    result.replaceAllUsesWith(replacement);
  op->erase();
}

void Liveness::sweep(Block &block) const {
  // Users go before what they use, and each op is judged before a new one can take its address.
  auto judged = llvm::map_to_vector(block.without_terminator(), [&](Operation &op) {
    return std::pair(&op, isLive(&op) || isa<OriginOp>(op));
  });
  for (auto [op, lives] : llvm::reverse(judged)) {
    if (!lives)
      op->erase();
    else if (isa<IfOp, WhileOp>(op))
      narrow(op);
  }
}

} // namespace dtf
