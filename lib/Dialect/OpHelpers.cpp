#include "OpHelpers.h"

#include "dtf/Support/Tiles.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace dtf {

OpFoldResult forward(Operation *op, Value value) {
  if (value.getType() != op->getResult(0).getType())
    return {};
  Operation *source = value.getDefiningOp();
  if (!deviceOf(op) && !groupOf(op))
    return value;
  if (source && deviceOf(source) == deviceOf(op) && groupOf(source) == groupOf(op))
    return value;
  return {};
}

LogicalResult checkAxes(OptionalLocation location, ArrayRef<int64_t> axes, int64_t rank) {
  for (auto [index, axis] : llvm::enumerate(axes)) {
    if (axis < 0 || axis >= rank)
      return emitOptionalError(location, "axis ", axis, " is out of range for rank ", rank);
    if (llvm::is_contained(axes.take_front(index), axis))
      return emitOptionalError(location, "axis ", axis, " is given twice");
  }
  return success();
}

SmallVector<int64_t> dropAxes(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  SmallVector<int64_t> kept;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      kept.push_back(size);
  return kept;
}

LogicalResult verifySizes(Operation *op, Value result, ValueRange sizes) {
  size_t open = typeOf(result).getNumDynamicDims();
  if (sizes.size() == open)
    return success();
  return op->emitOpError() << "needs a size for each of the " << open << " open dimensions of "
                           << result.getType() << ", but has " << sizes.size();
}

LogicalResult verifyRows(Operation *op, Combining combining, RankedTensorType whole, Value indices,
                         Value rows) {
  Type element = whole.getElementType();
  if (combining != Combining::Replace &&
      (isa<BoxType>(element) ? combining != Combining::Add
                             : isa<StringType>(element) || element.isInteger(1)))
    return op->emitOpError() << "cannot " << stringifyCombining(combining) << " rows of "
                             << element;
  if (whole.getRank() == 0)
    return op->emitOpError() << "cannot take rows of a scalar";
  SmallVector<int64_t> shape(typeOf(indices).getShape());
  llvm::append_range(shape, whole.getShape().drop_front());
  if (!mayBeEqual(rows.getType(), whole.clone(shape)))
    return op->emitOpError() << "needs rows of " << whole.clone(shape) << ", but has "
                             << rows.getType();
  return success();
}

LogicalResult verifyFlow(Operation *giver, ValueRange values, TypeRange wanted, StringRef role) {
  if (values.size() != wanted.size())
    return giver->emitOpError() << "gives " << values.size() << " values for " << wanted.size()
                                << " " << role << "s";
  for (auto [index, value, type] : llvm::enumerate(values, wanted))
    if (!refines(value.getType(), type))
      return giver->emitOpError() << "gives " << value.getType() << " for " << role << " " << index
                                  << ", which is " << type;
  return success();
}

LogicalResult verifyYield(Region &region, TypeRange wanted, StringRef role) {
  auto yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!yield)
    return region.getParentOp()->emitOpError()
           << "region " << region.getRegionNumber() << " must end in 'dtf.yield'";
  return verifyFlow(yield, yield.getValues(), wanted, role);
}

Expr widened(Expr x) {
  return isa<Float16Type, BFloat16Type>(x.element()) ? x.to(x.builder().getF32Type()) : x;
}

Expr inWideType(Operation *op, ExprBuilder &builder) {
  RankedTensorType type = typeOf(op->getResult(0));
  Type element = type.getElementType();
  if (llvm::is_contained(tiles::kForms, tiles::Form{toElementType(element)}))
    return {};
  Type wide = isa<FloatType>(element)
                  ? Type(builder.getF32Type())
                  : builder.getIntegerType(element.getIntOrFloatBitWidth() < 32 ? 32 : 64);
  IRMapping operands;
  for (Value operand : op->getOperands())
    if (getElementTypeOrSelf(operand) == element)
      operands.map(operand, builder(operand).to(wide));
  Operation *copy = builder.clone(*op, operands);
  copy->getResult(0).setType(type.clone(wide));
  return builder(copy->getResult(0));
}

} // namespace dtf
