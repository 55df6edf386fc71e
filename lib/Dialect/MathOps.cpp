#include "OpHelpers.h"

#include "mlir/Dialect/Traits.h"

using namespace mlir;

namespace dtf {

LogicalResult MatmulOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType a = typeOf(adaptor.getA());
  RankedTensorType b = typeOf(adaptor.getB());
  auto side = [](RankedTensorType type, bool last) { return type.getShape().take_back(2)[last]; };
  bool flipsA = adaptor.getTransposeA();
  bool flipsB = adaptor.getTransposeB();
  SmallVector<int64_t> shape;
  if (a.getRank() < 2 || b.getRank() < 2 ||
      failed(verifyCompatibleDims({side(a, !flipsA), side(b, flipsB)})) ||
      !OpTrait::util::getBroadcastedShape(a.getShape().drop_back(2), b.getShape().drop_back(2),
                                          shape))
    return emitOptionalError(location, "cannot multiply ", a, flipsA ? " transposed" : "", " by ",
                             b, flipsB ? " transposed" : "");
  shape.append({side(a, flipsA), side(b, !flipsB)});
  types.push_back(a.clone(shape));
  return success();
}

static LogicalResult inferReduced(OptionalLocation location, ArrayRef<int64_t> shape,
                                  ArrayRef<int64_t> axes, Type element,
                                  SmallVectorImpl<Type> &types) {
  if (failed(checkAxes(location, axes, std::ssize(shape))))
    return failure();
  types.push_back(RankedTensorType::get(dropAxes(shape, axes), element));
  return success();
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  Reduction reduction = adaptor.getReduction();
  if (input.getElementType().isInteger(1) && reduction != Reduction::Max &&
      reduction != Reduction::Min)
    return emitOptionalError(location, "cannot take the ", stringifyReduction(reduction),
                             " of bools");
  return inferReduced(location, input.getShape(), adaptor.getAxes(), input.getElementType(), types);
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getAxes().empty() ? forward(*this, getInput()) : OpFoldResult();
}

LogicalResult ArgMaxOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, typeOf(adaptor.getInput()).getShape(),
                      static_cast<int64_t>(adaptor.getAxis()), IntegerType::get(context, 64),
                      types);
}

LogicalResult ArgMinOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, typeOf(adaptor.getInput()).getShape(),
                      static_cast<int64_t>(adaptor.getAxis()), IntegerType::get(context, 64),
                      types);
}

static LogicalResult inferRows(OptionalLocation location, Type input,
                               SmallVectorImpl<Type> &types) {
  if (cast<ShapedType>(input).getRank() == 0)
    return emitOptionalError(location, "a scalar has no axis to normalize along");
  types.push_back(input);
  return success();
}

LogicalResult SoftmaxOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  return inferRows(location, adaptor.getInput().getType(), types);
}

LogicalResult LogSoftmaxOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferRows(location, adaptor.getInput().getType(), types);
}

LogicalResult CrossEntropyOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                               Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType logits = typeOf(adaptor.getLogits());
  SmallVector<Type> terms;
  if (failed(inferRows(location, logits, terms)) ||
      failed(inferBroadcast(location, adaptor.getOperands(), logits.getElementType(), terms)))
    return failure();
  types.push_back(logits.clone(cast<ShapedType>(terms.back()).getShape().drop_back()));
  return success();
}

LogicalResult ScanOp::verify() {
  if (getReduction() != Reduction::Sum && getReduction() != Reduction::Product)
    return emitOpError() << "takes a sum or a product, not a "
                         << stringifyReduction(getReduction());
  return checkAxes(getLoc(), static_cast<int64_t>(getAxis()), getType().getRank());
}

LogicalResult TopKOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  SmallVector<int64_t> shape(typeOf(adaptor.getInput()).getShape());
  if (shape.empty())
    return emitOptionalError(location, "a scalar has no axis to search along");
  // The count may stop being a constant, so only its user can declare a more exact type.
  shape.back() = ShapedType::kDynamic;
  types.push_back(RankedTensorType::get(shape, IntegerType::get(context, 64)));
  return success();
}

} // namespace dtf
