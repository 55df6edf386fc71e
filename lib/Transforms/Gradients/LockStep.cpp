#include "LockStep.h"

#include "Round.h"

using namespace mlir;

namespace dtf::gradients {

static VariableOp variableOf(const PendingUpdate &update) {
  return update.written.front().getDefiningOp<VariableOp>();
}

static Value applyOnce(ExprBuilder &builder, Round &round, const PendingUpdate &update,
                       Value meeting, Value rate) {
  builder.group = groupBeside(variableOf(update));
  bool isSparse = static_cast<bool>(update.gradient.indices);
  SmallVector<Type> types{update.gradient.values.getType()};
  if (isSparse)
    types.push_back(update.gradient.indices.getType());
  // The winner must not wait for its own task, which may have died by then.
  SmallVector<Value> after;
  if (!rate.getDefiningOp<ConstantOp>())
    after.push_back(builder.emit<AwaitOp>(rate));
  ClaimOp claim = round.claim(meeting, types, update.written, after, isSparse);
  return round.onceFor(claim, [&] {
    Rows total{{}, builder(claim.getValues().front())};
    if (isSparse)
      total = mergeRows(Rows{builder(claim.getValues().back()), total.values});
    return update.apply({total.indices, total.values / round.quorum}, {});
  });
}

Value applyInLockStep(ExprBuilder &builder, MinimizeOp op, unsigned quorum,
                      ArrayRef<PendingUpdate> updates) {
  if (!isa<func::FuncOp>(op->getParentOp()))
    builder.fail("synchronous replicas take one optimizer step in each step of the program, so it "
                 "cannot be in a branch or a loop");
  // No replica may still be reading when another begins to write.
  SmallVector<Value> arrived = op.getAfter();
  for (auto read : op->getBlock()->getOps<ReadOp>())
    if (read->isBeforeInBlock(op))
      arrived.push_back(read.getDone());

  Round round(builder, quorum);
  SmallVector<Value> meetings;
  for (const PendingUpdate &update : updates) {
    meetings.push_back(round.declareMeeting(variableOf(update),
                                            "dtf/gradients/" + resourceKey(variableOf(update))));
    SmallVector<Value> offered{update.gradient.values};
    if (update.gradient.indices)
      offered.push_back(update.gradient.indices);
    arrived.push_back(builder.emit<OfferOp>(meetings.back(), offered, op.getAfter()));
  }
  VariableOp first = variableOf(updates.front());
  round.meet(op.getCounter() ? op.getCounter().getDefiningOp<VariableOp>() : first, first, arrived);

  SmallVector<Value> applied;
  for (auto [update, meeting] : llvm::zip(updates, meetings))
    applied.push_back(applyOnce(builder, round, update, meeting, op.getRate()));
  return round.count(applied, op.getCounter());
}

} // namespace dtf::gradients
