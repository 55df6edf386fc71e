#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Optimizers.h"

using namespace mlir;

namespace dtf {

template <typename Op>
static LogicalResult verifyWrite(Op op) {
  Type held = op.getVariable().getType().getHeld();
  if (mayBeEqual(held, op.getValue().getType()))
    return success();
  InFlightDiagnostic error = op.emitOpError();
  error << "gives " << op.getValue().getType() << " to a variable that holds " << held;
  error.attachNote(op.getVariable().getLoc()) << "the variable is declared here";
  return error;
}

LogicalResult AssignOp::verify() { return verifyWrite(*this); }
LogicalResult AssignAddOp::verify() { return verifyWrite(*this); }
LogicalResult AssignSubOp::verify() { return verifyWrite(*this); }

template <typename Combine, typename Op>
static Value decomposeAccumulation(Op op, ExprBuilder &builder) {
  Type held = op.getVariable().getType().getHeld();
  Value change = op.getValue();
  if (!refines(change.getType(), held))
    change = builder.typed<IdentityOp>(held, change, ValueRange());
  UpdateOp update = optimizers::buildUpdate(
      builder, op.getVariable(), {}, op.getAfter(),
      [&](const Exprs &state) { return Exprs{apply<Combine>(state[0], builder(change))}; });
  return update.getDone();
}

Value AssignAddOp::decompose(ExprBuilder &builder) {
  return decomposeAccumulation<AddOp>(*this, builder);
}

Value AssignSubOp::decompose(ExprBuilder &builder) {
  return decomposeAccumulation<SubOp>(*this, builder);
}

LogicalResult verifyDraw(Operation *op) {
  auto draw = cast<RandomOpInterface>(op);
  if (draw.getKey() && (draw.getSeed() != 0 || draw.getSeed2() != 0 || !draw.getStream().empty()))
    return op->emitOpError() << "has a key, so it takes no seed and no stream";
  if (draw.getPart().empty())
    return success();
  if (draw.getPart().size() != 2)
    return op->emitOpError() << "needs a part's start and the whole's size, but has "
                             << draw.getPart().size() << " numbers";
  for (Value number : draw.getPart())
    if (typeOf(number).getRank() != 0)
      return op->emitOpError() << "needs scalars for its part, but has " << number.getType();
  return checkAxes(op->getLoc(), static_cast<int64_t>(draw.getAxis()),
                   typeOf(op->getResult(0)).getRank());
}

ShardingRule shardingOfDraw(RandomOpInterface draw) {
  ShardingRule rule = ShardingRule::collecting(draw);
  // A part of a draw is not divided again.
  if (draw.getPart().empty())
    rule.addResultAxes();
  return rule;
}

LogicalResult AssignRowsOp::verify() {
  return verifyRows(*this, getCombining(), getVariable().getType().getHeld(), getIndices(),
                    getRows());
}

RankedTensorType UpdateOp::partOf(VariableType variable, Type rows) {
  RankedTensorType held = variable.getHeld();
  auto indices = dyn_cast_if_present<RankedTensorType>(rows);
  if (!indices || indices.getRank() != 1 || held.getRank() == 0)
    return held;
  return held.clone(llvm::to_vector(
      llvm::concat<const int64_t>(indices.getShape(), held.getShape().drop_front())));
}

LogicalResult UpdateOp::verifyRegions() {
  auto held = llvm::map_to_vector(getVariables().getTypes(), [&](Type variable) -> Type {
    return partOf(cast<VariableType>(variable), getRows() ? getRows().getType() : Type());
  });
  if (getRows() && !held.empty() && cast<ShapedType>(held.front()).getRank() == 0)
    return emitOpError() << "cannot take rows of a scalar";
  if (held.empty() || !llvm::equal(held, getBody()->getArgumentTypes()) ||
      !llvm::equal(held, getValues().getTypes()))
    return emitOpError() << "needs variables, and for each an argument and a result of its type";
  for (Type type : held)
    if (failed(verifyCompatibleShape(type, held.front())))
      return emitOpError() << "cannot update " << held.front() << " and " << type << " together";
  for (Operation &op : getBody()->without_terminator())
    if (!op.hasTrait<Elementwise>() && !isIndexing(&op) && !isa<ConstantOp>(op) &&
        (&op != &getBody()->front() || !canFeedBlocks(&op, *this)))
      return op.emitOpError() << "is not elementwise, and cannot be in an update";
  for (BlockArgument argument : getBody()->getArguments()) {
    // In place, an element may be read only for its own position.
    SetVector<Operation *> users(argument.user_begin(), argument.user_end());
    for (size_t i = 0; i < users.size(); ++i) {
      if (!users[i]->hasTrait<Elementwise>() && !isa<YieldOp>(users[i]))
        return users[i]->emitOpError() << "cannot move the elements of a variable under update";
      users.insert(users[i]->user_begin(), users[i]->user_end());
    }
  }
  return verifyYield(getRegion(), held, "variable");
}

void UpdateOp::estimateWork(WorkEstimate &work) {
  work.computeNest(/*usesVectors=*/true);
  if (getRows())
    for (Value variable : getVariables())
      work.bytes -= work.bytesOf(variable) - work.bytesOf(getValues().front());
}

OpFoldResult JoinOp::fold(FoldAdaptor) {
  return getTokens().size() == 1 ? getTokens().front() : OpFoldResult();
}

} // namespace dtf
