#include "DistinctIds.h"

#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf {

/// Among fewer ids, the repeated ones cost less to send than to find.
static constexpr int64_t kLeastIds = 64;

static bool areMany(Value ids) {
  RankedTensorType type = typeOf(ids);
  return !type.hasStaticShape() || type.getNumElements() >= kLeastIds;
}

static bool areInOtherTasks(DeviceAttr first, DeviceAttr second) {
  return first && second && first.getName().taskId() != second.getName().taskId();
}

/// Whether the ids come from a `dtf.unique`, perhaps by way of being divided among a table's parts.
static bool areDistinct(Value ids) {
  constexpr int maxHops = 16;
  for (int hop = 0; hop < maxHops; ++hop) {
    Operation *op = ids.getDefiningOp();
    if (auto distinct = dyn_cast_if_present<UniqueOp>(op))
      return ids == distinct.getValues();
    if (!op || (!op->hasTrait<Elementwise>() && !isa<GatherOp, IdentityOp, ReshapeOp>(op)))
      return false;
    ids = op->getOperand(isa<SelectOp>(op) ? 1 : 0);
  }
  return false;
}

/// Erases `op` if nothing uses it, and then what only it used.
static void eraseIfDead(Operation *op) {
  SetVector<Operation *> candidates;
  candidates.insert(op);
  while (!candidates.empty()) {
    Operation *last = candidates.pop_back_val();
    if (!last || last->getNumRegions() > 0 || !isOpTriviallyDead(last))
      continue;
    for (Value operand : last->getOperands())
      candidates.insert(operand.getDefiningOp());
    last->erase();
  }
}

namespace {

class DistinctIds {
public:
  explicit DistinctIds(func::FuncOp function) : function(function) {}

  /// Asks for the distinct rows, and repeats them where they are used.
  void rewrite(GatherOp gather) {
    Value ids = gather.getIndices();
    if (gather.getAxis() != 0 || !areMany(ids) || areDistinct(ids) ||
        !areInOtherTasks(cpuOf(ids), deviceOf(gather)) || gather->use_empty())
      return;
    DeviceAttr user = deviceOf(*gather->user_begin());
    if (!areInOtherTasks(user, deviceOf(gather)) ||
        llvm::any_of(gather->getUsers(), [&](Operation *op) { return deviceOf(op) != user; }))
      return;
    auto [values, positions] = distinctOf(ids);
    ExprBuilder builder(gather);
    Expr rows = builder(gather.getTable()).gather(builder(values));
    builder.device = user;
    replace(gather, builder, rows.gather(builder(positions)));
  }

  /// An optimizer first sums the rows that have one id. That moves to where they come from.
  void rewrite(ScatterOp sum) {
    auto distinct = sum.getIndices().getDefiningOp<UniqueOp>();
    auto start = sum.getBase().getDefiningOp<BroadcastOp>();
    if (!distinct || sum.getIndices() != distinct.getPositions() || !start ||
        typeOf(start.getInput()).getRank() != 0 || !start.getInput().getDefiningOp<ConstantOp>())
      return;
    Value ids = distinct.getInput();
    DeviceAttr source = homeOf(sum.getRows());
    if (Dims dims; !areMany(ids) || areDistinct(ids) || !cpuOf(ids) ||
                   !areInOtherTasks(source, deviceOf(sum)) || areInOtherTasks(source, cpuOf(ids)) ||
                   dims.of(start, 0) != dims.of(distinct.getValues(), 0))
      return;
    auto [values, positions] = distinctOf(ids);
    ExprBuilder builder(sum);
    builder.device = source;
    Exprs shape = builder(sum.getRows()).shape();
    shape.front() = builder(values).dim(0);
    Expr sums = builder(start.getInput())
                    .broadcast(shape)
                    .scatter(sum.getCombining(), builder(positions), builder(sum.getRows()));
    builder.device = deviceOf(sum);
    distinct.getValues().replaceAllUsesWith(values);
    replace(sum, builder, sums);
  }

  void finish() {
    for (Operation *op : replaced)
      op->dropAllUses();
    for (Operation *op : llvm::reverse(replaced))
      eraseIfDead(op);
  }

private:
  /// Null for what every device has, or what a branch or a loop gives.
  DeviceAttr homeOf(Value value) {
    if (Operation *op = value.getDefiningOp())
      return isControlFlow(op) ? DeviceAttr() : deviceOf(op);
    return value.getParentBlock() == &function.front()
               ? function->getAttrOfType<DeviceAttr>(kCallerAttr)
               : DeviceAttr();
  }

  DeviceAttr cpuOf(Value ids) {
    DeviceAttr home = homeOf(ids);
    return home && home.getName().type == "CPU" ? home : DeviceAttr();
  }

  /// A lookup and its gradient share the work.
  std::pair<Value, Value> distinctOf(Value ids) {
    auto [entry, isNew] = found.try_emplace(ids);
    if (!isNew)
      return entry->second;
    ExprBuilder builder(ids.getContext(), ids.getLoc());
    builder.setInsertionPointAfterValue(ids);
    builder.device = cpuOf(ids);
    auto [values, positions] = unique(builder(ids).flatten());
    return entry->second = {values, positions.reshape(builder(ids).shape())};
  }

  void replace(Operation *op, ExprBuilder &builder, Expr value) {
    Value old = op->getResult(0);
    old.replaceAllUsesWith(builder.typed<IdentityOp>(old.getType(), value, ValueRange()));
    replaced.push_back(op);
  }

  func::FuncOp function;
  DenseMap<Value, std::pair<Value, Value>> found;
  SmallVector<Operation *> replaced;
};

} // namespace

LogicalResult sendDistinctIds(func::FuncOp function) {
  SmallVector<Operation *> ops;
  forEachScheduledOp(function.front(), [&](Operation *op) {
    if (isa<GatherOp, ScatterOp>(op))
      ops.push_back(op);
  });
  DistinctIds rewriter(function);
  try {
    for (Operation *op : ops)
      isa<GatherOp>(op) ? rewriter.rewrite(cast<GatherOp>(op))
                        : rewriter.rewrite(cast<ScatterOp>(op));
  } catch (const InvalidOp &) {
    return failure();
  }
  rewriter.finish();
  return success();
}

} // namespace dtf
