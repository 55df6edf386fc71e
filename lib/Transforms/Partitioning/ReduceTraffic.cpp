#include "../Rewriting.h"
#include "DistinctIds.h"

#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_REDUCETRAFFICPASS
#include "dtf/Transforms/Passes.h.inc"

/// The device of the scheduled op that `use` is in; null for a terminator.
static DeviceAttr consumerOf(OpOperand &use) {
  Operation *user = use.getOwner();
  return deviceOf(isa<UpdateOp>(user->getParentOp()) ? user->getParentOp() : user);
}

/// Whether `tensor` goes to `device` anyway, for some op that needs all of it.
static bool isNeededWhole(Value tensor, DeviceAttr device) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    bool takesPart = isa<DimOp, GatherOp, SummaryOp>(use.getOwner()) && use.getOperandNumber() == 0;
    return !takesPart && consumerOf(use) == device;
  });
}

/// Moves an op that takes a small part of its first operand to that operand's device.
static void moveToSource(Operation *op) {
  Value whole = op->getOperand(0);
  Operation *source = whole.getDefiningOp();
  DeviceAttr home = source && !isControlFlow(source) ? deviceOf(source) : DeviceAttr();
  if (!home || home == deviceOf(op) || isNeededWhole(whole, deviceOf(op)))
    return;
  if (isa<DimOp>(op)) {
    // Out of any loop, so that the source's device need not take part in it.
    op->moveAfter(source);
  } else if (source->getBlock() != op->getBlock() ||
             (typeOf(whole).hasStaticShape() &&
              knownBytesOf(op->getResult(0).getType()) >= knownBytesOf(whole.getType()))) {
    return;
  }
  setDevice(op, home);
}

/// Gives each device that uses a fill or a range its own, which needs only scalars.
static void copyToUsers(Operation *op) {
  DenseMap<DeviceAttr, Value> copies{{deviceOf(op), op->getResult(0)}};
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    DeviceAttr device = consumerOf(use);
    if (!device)
      continue;
    Value &copy = copies[device];
    if (!copy) {
      copy = OpBuilder(op).clone(*op)->getResult(0);
      setDevice(copy.getDefiningOp(), device);
    }
    use.set(copy);
  }
  if (op->use_empty())
    op->erase();
}

static bool isCheapSource(Operation *op) {
  if (isa<IotaOp, BroadcastOp>(op))
    return llvm::all_of(op->getOperands(), [](Value operand) {
      return typeOf(operand).getRank() == 0 || operand.getDefiningOp<ConstantOp>();
    });
  return isa<IdentityOp, CastOp, ReshapeOp, TransposeOp>(op) &&
         llvm::all_of(op->getOperands(),
                      [](Value operand) { return operand.getDefiningOp<ConstantOp>(); });
}

namespace {

struct ReduceTrafficPass : impl::ReduceTrafficPassBase<ReduceTrafficPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (!function->hasAttr(kCallerAttr) || deviceOf(function))
      return markAllAnalysesPreserved();
    forEachScheduledOp(function.front(), [](Operation *op) {
      if (isa<DimOp, GatherOp, SummaryOp>(op))
        moveToSource(op);
      else if (isCheapSource(op))
        copyToUsers(op);
    });
    if (failed(sendDistinctIds(function)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dtf
