#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

static SizeRule sizeHeldBy(Value scalar) { return {SizeRule::Kind::Held, {{scalar, -1}}}; }

/// The type of any number of a tensor's rows.
static RankedTensorType anyRowsOf(RankedTensorType whole) {
  if (whole.getRank() == 0)
    return whole;
  auto shape = llvm::to_vector(whole.getShape());
  shape.front() = ShapedType::kDynamic;
  return whole.clone(shape);
}

Expr sparseMatmul(Expr rows, Expr columns, Expr values, Expr dense, Expr count) {
  ExprBuilder &builder = dense.builder();
  if (dense.rank() == 0)
    builder.fail("cannot take rows of a scalar");
  Exprs sizes = dense.shape();
  sizes.front() = count;
  SmallVector<Value> open;
  return builder.typed<SparseMatmulOp>(builder.typeWith(sizes, dense.element(), open), dense, rows,
                                       columns, count.wide(), values);
}

LogicalResult SparseMatmulOp::verify() {
  if (!mayBeEqual(anyRowsOf(getType()), getDense().getType()))
    return emitOpError() << "cannot make " << getType() << " from the rows of "
                         << getDense().getType();
  if (failed(verifyCompatibleShape(getRows().getType(), getColumns().getType())))
    return emitOpError() << "needs as many rows as columns, but has " << getRows().getType()
                         << " and " << getColumns().getType();
  Type wanted = typeOf(getRows()).clone(getType().getElementType());
  if (getValues() && !mayBeEqual(getValues().getType(), wanted))
    return emitOpError() << "needs values of " << wanted << ", but has " << getValues().getType();
  return success();
}

SizeRule SparseMatmulOp::getSizeRule(unsigned, int64_t axis) {
  return axis == 0 ? sizeHeldBy(getCount()) : SizeRule::of(getDense(), axis);
}

/// The rows of `table` at `indices`, each times its value if `values` is not null.
static Expr scaledRows(Expr table, Expr indices, Value values) {
  Expr rows = table.gather(indices);
  return values ? rows * table.builder()(values).expandDims(axesBut(0, rows.rank())) : rows;
}

void SparseMatmulOp::differentiate(Backward &backward) {
  ExprBuilder &builder = backward.builder;
  Expr dy = backward.denseOf(getResult());
  Expr rows = builder(getRows());
  Expr columns = builder(getColumns());
  if (backward.isActive(getDense()))
    backward.add(getDense(),
                 gradients::Adjoint{{}, {{columns, scaledRows(dy, rows, getValues())}}});
  if (getValues() && backward.isActive(getValues()))
    backward.add(getValues(), (dy.gather(rows) * builder(getDense()).gather(columns))
                                  .reduce(Reduction::Sum, axesBut(0, dy.rank())));
}

/// A GPU gathers and scatters. Like the CPU's kernel, it first sums the consecutive entries of a
/// row in blocks, which keeps the digits of a long sum.
Value SparseMatmulOp::decompose(ExprBuilder &builder) {
  if (!gpu::isForGpu(*this))
    return inWideType(*this, builder);
  constexpr int64_t blockRows = 256;
  Expr rows = builder(getRows()).wide();
  Expr terms = widened(scaledRows(builder(getDense()), builder(getColumns()), getValues()));
  Expr numbers = rows.positions();
  Expr beginsBlock =
      apply<OrOp>(rows.compare(Comparison::NotEqual, rows.gather(apply<MaximumOp>(numbers - 1, 0))),
                  (numbers - (numbers / blockRows * blockRows)).compare(Comparison::Equal, 0));
  Expr blocks = beginsBlock.wide().scan(Reduction::Sum, 0, false, false) - 1;
  return terms.ungather(blocks, 0, rows.dim(0))
      .ungather(rows.scatter(Combining::Replace, blocks, rows), 0, builder(getCount()));
}

LogicalResult ArgSortOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  if (input.getRank() != 2)
    return emitOptionalError(location, "only the rows of a matrix can be sorted, not ", input);
  types.push_back(RankedTensorType::get({input.getDimSize(0)}, IntegerType::get(context, 64)));
  return success();
}

SizeRule ReshapeIndicesOp::getSizeRule(unsigned result, int64_t axis) {
  return result == 0 && axis == 0 ? SizeRule::of(getIndices(), 0) : SizeRule::of(getTo(), 0);
}

SizeRule FillEmptyRowsOp::getSizeRule(unsigned result, int64_t axis) {
  if (result == 0)
    return axis == 0 ? SizeRule::opaque() : SizeRule::of(getIndices(), 1);
  return result == 1 ? sizeHeldBy(getCount()) : SizeRule::of(getIndices(), 0);
}

static LogicalResult verifyAccumulatedRows(Operation *op, AccumulatorType accumulator, Type rows) {
  if (mayBeEqual(rows, anyRowsOf(accumulator.getHeld())))
    return success();
  return op->emitOpError() << "has " << rows << " where its accumulator needs rows of "
                           << accumulator.getHeld();
}

LogicalResult AccumulateRowsOp::verify() {
  return verifyAccumulatedRows(*this, getAccumulator().getType(), getRows().getType());
}

LogicalResult TakeRowsOp::verify() {
  return verifyAccumulatedRows(*this, getAccumulator().getType(), getRows().getType());
}

} // namespace dtf
