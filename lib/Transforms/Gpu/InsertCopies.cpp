#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Transforms/Gpu/Passes.h"

using namespace mlir;

namespace dtf::gpu {

#define GEN_PASS_DEF_INSERTCOPIESPASS
#include "dtf/Transforms/Gpu/Passes.h.inc"

namespace {

enum class Side : uint8_t { Host, Gpu, Either };

/// Whether a transfer stays among the GPUs of one task, and so need not pass through the host.
bool isBetweenGpus(Operation *transfer, DeviceAttr peer) {
  DeviceName other = peer.getName();
  return other.type == "GPU" && other.taskId() == enclosingDeviceOf(transfer).getName().taskId();
}

bool isList(Value value) { return isa<BoxType>(typeOf(value).getElementType()); }

Side sideOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isList(value))
    return Side::Either;
  if (isa<DownloadOp, DimOp>(op))
    return Side::Host;
  if (isa<UploadOp>(op) || offloadOf(op))
    return Side::Gpu;
  if (isa<OnceOp>(op))
    return sideOf(incomingValuesOf(value).front());
  if (auto recv = dyn_cast<RecvOp>(op))
    return isBetweenGpus(op, recv.getSource()) ? Side::Either : Side::Host;
  Role role = roleOf(op);
  if (role == Role::View)
    return sideOf(op->getOperand(0));
  return role == Role::Carrier ? Side::Either : Side::Host;
}

Side needOfKernel(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned index = use.getOperandNumber();
  if (auto send = dyn_cast<SendOp>(op))
    return isBetweenGpus(op, send.getDestination()) && !isList(use.get()) ? Side::Either
                                                                          : Side::Host;
  if ((isa<AssertOp>(op) && index > 0) || isList(use.get()))
    return Side::Either;
  if (auto launch = dyn_cast<LaunchOp>(op); launch && launch.getSparse())
    if (index > 0 && isa<VariableType>(op->getOperand(index - 1).getType()))
      return Side::Host;
  auto reads = offloadOf(op).getAs<DenseI64ArrayAttr>("reads");
  return !reads || llvm::is_contained(reads.asArrayRef(), index) ? Side::Gpu : Side::Either;
}

Side needOfCarrier(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned index = use.getOperandNumber();
  if (isa<IfOp, ConditionOp>(op))
    return index == 0 ? Side::Host : Side::Either;
  bool isItem = isa<AppendOp, PushOp>(op) && index == 1;
  // It would otherwise be uploaded whenever it is taken out again.
  if (isItem && use.get().getDefiningOp<ConstantOp>() &&
      isa<FloatType>(getElementTypeOrSelf(use.get())))
    return Side::Gpu;
  bool isCarried =
      isa<WhileOp, YieldOp, AwaitOp, DimOp, CarryOp>(op) || isList(use.get()) || isItem;
  return isCarried ? Side::Either : Side::Host;
}

Side needOf(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isSize(use))
    return Side::Host;
  if (offloadOf(op))
    return needOfKernel(use);
  Role role = roleOf(op);
  if (role == Role::Carrier)
    return needOfCarrier(use);
  // Few steps want their summaries, so a summary downloads for itself.
  return role == Role::View || isa<SummaryOp>(op) ? Side::Either : Side::Host;
}

class CopyInserter {
public:
  void visit(Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isa<RankedTensorType>(use.get().getType()))
        continue;
      if (Side need = needOf(use); need != Side::Either && need != sideOf(use.get()))
        use.set(copyOf(use.get(), need, op));
    }
  }

  size_t count = 0;

private:
  /// Users come in order, so a copy in a block around this one is ahead of it.
  Value copyOf(Value value, Side side, Operation *user) {
    for (Operation *around = user; around->getBlock(); around = around->getParentOp())
      if (Value known = copies.lookup({value, around->getBlock(), side == Side::Gpu}))
        return known;
    while (user->getBlock() != value.getParentBlock() && isa<WhileOp>(user->getParentOp()))
      user = user->getParentOp();

    OpBuilder builder(user);
    Operation *copy = nullptr;
    if (side == Side::Host) {
      copy = DownloadOp::create(builder, value.getLoc(), value);
    } else if (auto constant = value.getDefiningOp<ConstantOp>()) {
      copy = builder.clone(*constant);
      setOffload(copy);
    } else {
      copy = UploadOp::create(builder, value.getLoc(), value);
    }
    count += isa<ConstantOp>(copy) ? 0 : 1;
    return copies[{value, user->getBlock(), side == Side::Gpu}] = copy->getResult(0);
  }

  DenseMap<std::tuple<Value, Block *, unsigned>, Value> copies;
};

struct InsertCopiesPass : impl::InsertCopiesPassBase<InsertCopiesPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !isForGpu(function))
      return markAllAnalysesPreserved();
    SmallVector<Operation *> ops;
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<UploadOp, DownloadOp>(op))
        ops.push_back(op);
    });
    CopyInserter inserter;
    for (Operation *op : ops)
      inserter.visit(op);
    numCopies += inserter.count;
    for (Operation *op : ops)
      if (isa<ConstantOp>(op) && op->use_empty())
        op->erase();
  }
};

} // namespace
} // namespace dtf::gpu
