// A round has three phases. Each replica offers its gradients beside their variables. All meet, so
// that no variable changes before every gradient is safe. Then whichever replica is first at a
// variable updates it, and whichever is first after all of those counts the round.

#include "LockStep.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Support/Training.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::gradients {
namespace {

class LockStep {
public:
  LockStep(ExprBuilder &builder, MinimizeOp op, unsigned quorum)
      : builder(builder), op(op), quorum(quorum), token(TokenType::get(op.getContext())),
        restoreDevice(builder.device, DeviceAttr()), restoreGroup(builder.group) {}

  Value build(ArrayRef<PendingUpdate> updates) {
    if (!isa<func::FuncOp>(op->getParentOp()))
      builder.fail(
          "synchronous replicas take one optimizer step in each step of the program, so it "
          "cannot be in a branch or a loop");
    // No replica may still be reading when another begins to write.
    SmallVector<Value> arrived = op.getAfter();
    for (auto read : op->getBlock()->getOps<ReadOp>())
      if (read->isBeforeInBlock(op))
        arrived.push_back(read.getDone());

    SmallVector<Value> meetings;
    for (const PendingUpdate &update : updates) {
      meetings.push_back(
          declareMeeting(variableOf(update), "dtf/gradients/" + resourceKey(variableOf(update))));
      SmallVector<Value> offered{update.gradient.values};
      if (update.gradient.indices)
        offered.push_back(update.gradient.indices);
      arrived.push_back(builder.emit<OfferOp>(meetings.back(), offered, op.getAfter()));
    }

    VariableOp first = variableOf(updates.front());
    VariableOp host = op.getCounter() ? op.getCounter().getDefiningOp<VariableOp>() : first;
    Value hall = declareMeeting(host, "dtf/replicas/" + resourceKey(first));
    replicas = builder
                   .emit<MeetOp>(RankedTensorType::get({quorum}, builder.getI64Type()), token, hall,
                                 quorum, arrived)
                   .getReplicas();

    SmallVector<Value> applied;
    for (auto [update, meeting] : llvm::zip(updates, meetings))
      applied.push_back(apply(update, meeting));
    builder.group = groupBeside(host);
    return countRound(hall, strCat(kRoundPrefix, resourceKey(first)), applied);
  }

private:
  static VariableOp variableOf(const PendingUpdate &update) {
    return update.written.front().getDefiningOp<VariableOp>();
  }

  Value declareMeeting(VariableOp neighbour, const std::string &name) {
    builder.group = groupBeside(neighbour);
    return builder.emit<MeetingOp>(builder.getType<MeetingType>(), name, "");
  }

  /// Runs what `act` builds in the replica that has won `claim`.
  Value onceFor(ClaimOp claim, function_ref<Value()> act) {
    auto branch = IfOp::create(builder, builder.location, token, claim.getWon());
    OpBuilder::InsertionGuard restore(builder);
    builder.createBlock(&branch.getThenRegion());
    Value released = builder.emit<ReleaseOp>(claim.getMeeting(), act());
    YieldOp::create(builder, builder.location, released);
    builder.createBlock(&branch.getElseRegion());
    YieldOp::create(builder, builder.location, claim.getDone());
    return branch.getResult(0);
  }

  Value apply(const PendingUpdate &update, Value meeting) {
    builder.group = groupBeside(variableOf(update));
    bool isSparse = static_cast<bool>(update.gradient.indices);
    SmallVector<Type> types{update.gradient.values.getType()};
    if (isSparse)
      types.push_back(update.gradient.indices.getType());
    // The winner must not wait for its own task, which may have died by then.
    SmallVector<Value> after;
    if (!op.getRate().getDefiningOp<ConstantOp>())
      after.push_back(builder.emit<AwaitOp>(op.getRate()));
    auto claim = claimFor(meeting, types, update.written, after, isSparse);
    return onceFor(claim, [&] {
      Rows total{{}, builder(claim.getValues().front())};
      if (isSparse)
        total = mergeRows(Rows{builder(claim.getValues().back()), total.values});
      return update.apply({total.indices, total.values / quorum}, {});
    });
  }

  Value countRound(Value hall, const std::string &name, ValueRange applied) {
    auto type = builder.getType<VariableType>(RankedTensorType::get({}, builder.getI64Type()));
    SmallVector<Value> counters{builder.emit<VariableOp>(type, name, "")};
    if (op.getCounter())
      counters.push_back(op.getCounter());
    return onceFor(claimFor(hall, {}, counters, applied, /*joins=*/false), [&] {
      return builder.join(llvm::map_to_vector(counters, [&](Value counter) -> Value {
        return builder.emit<AssignAddOp>(counter, builder.integer(1), ValueRange());
      }));
    });
  }

  ClaimOp claimFor(Value meeting, TypeRange types, ValueRange variables, ValueRange after,
                   bool joins) {
    return builder.emit<ClaimOp>(RankedTensorType::get({}, builder.getI1Type()), types, token,
                                 meeting, replicas, variables, after, joins);
  }

  ExprBuilder &builder;
  MinimizeOp op;
  int64_t quorum;
  Type token;
  Value replicas;
  llvm::SaveAndRestore<DeviceAttr> restoreDevice;
  llvm::SaveAndRestore<StringAttr> restoreGroup;
};

} // namespace

Value applyInLockStep(ExprBuilder &builder, MinimizeOp op, unsigned quorum,
                      ArrayRef<PendingUpdate> updates) {
  return LockStep(builder, op, quorum).build(updates);
}

} // namespace dtf::gradients
