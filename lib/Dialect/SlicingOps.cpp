#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult SliceOp::verify() {
  size_t rank = getType().getRank();
  if (getStarts().size() != rank || getSteps().size() != rank)
    return emitOpError() << "needs " << rank << " starts and steps, but has " << getStarts().size()
                         << " and " << getSteps().size();
  if (llvm::is_contained(getSteps(), 0))
    return emitOpError() << "cannot have a step of 0";
  return success();
}

ShardingRule SliceOp::getShardingRule(Dims &dims) {
  ShardingRule rule = ShardingRule::mixing(*this);
  for (int64_t axis : llvm::seq(getType().getRank()))
    if (getSteps()[axis] == 1 && splatIntegerOf(getStarts()[axis]) == 0 &&
        dims.of(getResult(), axis) == dims.of(getInput(), axis))
      rule.add(axis, axis);
  return rule;
}

void SliceOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned, Expr x, Expr y, Expr dy) {
    ExprBuilder &builder = dy.builder();
    for (auto [axis, start, step] : llvm::zip(llvm::seq(x.rank()), getStarts(), getSteps())) {
      if (Dims dims; step == 1 && dims.of(x, axis) == dims.of(y, axis))
        continue;
      Expr indices = builder(start) +
                     (builder.iota(dy.dim(axis), builder.getI64Type()) * builder.integer(step));
      dy = dy.ungather(indices, axis, x.dim(axis));
    }
    return dy;
  });
}

LogicalResult GatherOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType table = typeOf(adaptor.getTable());
  ArrayRef<int64_t> indices = typeOf(adaptor.getIndices()).getShape();
  uint64_t axis = adaptor.getAxis();
  uint64_t batchDims = adaptor.getBatchDims();
  if (failed(checkAxes(location, static_cast<int64_t>(axis), table.getRank())))
    return failure();
  if (batchDims > axis || batchDims > indices.size() ||
      failed(verifyCompatibleShape(table.getShape().take_front(batchDims),
                                   indices.take_front(batchDims))))
    return emitOptionalError(location, table, " and ", adaptor.getIndices().getType(),
                             " do not share ", batchDims, " batch dimensions before axis ", axis);
  SmallVector<int64_t> shape(table.getShape().take_front(axis));
  llvm::append_range(shape, indices.drop_front(batchDims));
  llvm::append_range(shape, table.getShape().drop_front(axis + 1));
  types.push_back(table.clone(shape));
  return success();
}

/// The operands' axes that an axis of a gather's result runs along.
static std::array<int64_t, 2> operandAxesOf(GatherOp op, int64_t axis) {
  int64_t picked = op.getAxisAttr().getInt();
  auto shared = static_cast<int64_t>(op.getBatchDims());
  int64_t end = picked + op.getIndices().getType().getRank() - shared;
  if (axis < picked)
    return {axis, axis < shared ? axis : Factor::kNone};
  if (axis < end)
    return {Factor::kNone, axis - picked + shared};
  return {axis - end + picked + 1, Factor::kNone};
}

SizeRule GatherOp::getSizeRule(unsigned, int64_t axis) {
  auto [ofTable, ofIndices] = operandAxesOf(*this, axis);
  return ofTable != Factor::kNone ? SizeRule::of(getTable(), ofTable)
                                  : SizeRule::of(getIndices(), ofIndices);
}

/// Whether a gather only leaves rows out, as a mask does, or as asking a split table does.
static bool isFilter(GatherOp op) {
  Operation *source = op.getIndices().getDefiningOp();
  while (isa_and_present<SqueezeOp, ReshapeOp, CastOp>(source))
    source = source->getOperand(0).getDefiningOp();
  return isa_and_present<NonzeroOp>(source);
}

ShardingRule GatherOp::getShardingRule(Dims &) {
  ShardingRule rule =
      isFilter(*this) ? ShardingRule::collecting(*this) : ShardingRule::mixing(*this);
  for (int64_t axis : llvm::seq(getType().getRank()))
    rule.add(operandAxesOf(*this, axis), axis);
  return rule;
}

/// The batch dimensions and the axis become one, with each batch's indices in a range of its own.
static Expr gradientOfTable(GatherOp op, Expr table, Expr indices, Expr dy) {
  auto axis = static_cast<int64_t>(op.getAxis());
  auto batchDims = static_cast<int64_t>(op.getBatchDims());
  if (batchDims == 0)
    return dy.ungather(indices, axis, table.dim(axis));
  ExprBuilder &builder = dy.builder();
  Expr batches = table.count(llvm::to_vector(llvm::seq(batchDims)));
  Exprs batchShape(ArrayRef(table.shape()).take_front(batchDims));
  Expr offsets = (builder.iota(batches, batches.element()) * table.dim(axis)).reshape(batchShape);
  Expr flat = indices.to(offsets.element()) +
              offsets.expandDims(llvm::to_vector(llvm::seq(batchDims, indices.rank())));
  Expr sums = dy.moveAxes(axis, indices.rank() - batchDims, batchDims)
                  .ungather(flat, 0, batches * table.dim(axis));
  return sums.reshape(table.moveAxes(axis, 1, batchDims).shape()).moveAxes(batchDims, 1, axis);
}

void GatherOp::differentiate(Backward &backward) {
  Expr indices = backward.builder(getIndices());
  Expr dy = backward.denseOf(getResult());
  if (getAxis() == 0)
    backward.add(getTable(), gradients::Adjoint{{}, {{indices, dy}}});
  else
    backward.add(getTable(), gradientOfTable(*this, backward.builder(getTable()), indices, dy));
}

LogicalResult ScatterOp::verify() {
  return verifyRows(*this, getCombining(), getType(), getIndices(), getRows());
}

ShardingRule ScatterOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::collecting(*this);
  for (int64_t axis = 1; axis < getType().getRank(); ++axis)
    rule.add({axis, Factor::kNone, axis - 1 + getIndices().getType().getRank()}, axis);
  return rule;
}

/// All that equal the extreme share its gradient.
static Expr gradientOfScatteredExtreme(ScatterOp op, bool isBase, Expr dy) {
  ExprBuilder &builder = dy.builder();
  Expr indices = builder(op.getIndices());
  Expr y = builder(op.getResult());
  Expr baseWins = builder(op.getBase()).compare(Comparison::Equal, y);
  Expr rowWins = builder(op.getRows()).compare(Comparison::Equal, y.gather(indices));
  Expr share =
      dy / baseWins.to(dy.element()).scatter(Combining::Add, indices, rowWins.to(dy.element()));
  return isBase ? zeroUnless(baseWins, share) : zeroUnless(rowWins, share.gather(indices));
}

static Expr gradientOfScatter(ScatterOp op, bool isBase, Expr dy) {
  Combining combining = op.getCombining();
  if (combining == Combining::Max || combining == Combining::Min)
    return gradientOfScatteredExtreme(op, isBase, dy);
  Expr rows = dy.builder()(op.getRows());
  Expr indices = dy.builder()(op.getIndices());
  if (isBase)
    return combining != Combining::Replace
               ? dy
               : dy.scatter(combining, indices, rows.like(0).broadcast(rows.shape()));
  Expr taken = dy.gather(indices);
  if (combining != Combining::Replace)
    return combining == Combining::Subtract ? -taken : taken;
  // Of the rows that go to one index, only the last is left.
  Expr numbers = indices.positions();
  Expr lasts = numbers.like(0).broadcast(dy.dim(0)).scatter(combining, indices, numbers);
  Expr isLast = lasts.gather(indices).compare(Comparison::Equal, numbers);
  return zeroUnless(isLast.expandDims(llvm::to_vector(llvm::seq(indices.rank(), taken.rank()))),
                    taken);
}

void ScatterOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr, Expr, Expr dy) {
    return gradientOfScatter(*this, index == 0, dy);
  });
}

LogicalResult NonzeroOp::inferReturnTypes(MLIRContext *context, OptionalLocation, Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  types.push_back(RankedTensorType::get(
      {ShapedType::kDynamic, typeOf(adaptor.getInput()).getRank()}, IntegerType::get(context, 64)));
  return success();
}

} // namespace dtf
