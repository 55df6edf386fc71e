#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

#include "mlir/Dialect/Traits.h"

using namespace mlir;

namespace dtf {

LogicalResult RotaryOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  ArrayRef<int64_t> axes = adaptor.getAxes();
  if (axes.size() != 4 || axes.back() != 3 || failed(checkAxes(std::nullopt, axes, 4)))
    return emitOptionalError(location, "needs an order of four axes that keeps the last in place");
  RankedTensorType input = typeOf(adaptor.getInput());
  int64_t depth = input.getShape().back();
  if (ShapedType::isDynamic(depth) || depth % 2 != 0)
    return emitOptionalError(location, "needs a static, even depth, but has ", input);
  auto shape = llvm::map_to_vector(axes, [&](int64_t axis) { return input.getDimSize(axis); });
  for (Value table : {adaptor.getCosines(), adaptor.getSines()}) {
    RankedTensorType heads = input.clone(shape);
    if (typeOf(table).getShape().back() != depth ||
        !OpTrait::util::getBroadcastedShape(heads.getShape(), typeOf(table).getShape(), shape))
      return emitOptionalError(location, "the table ", table.getType(), " does not fit ", heads);
  }
  types.push_back(input.clone(shape));
  return success();
}

LogicalResult RotaryOp::verify() {
  if (!getType().getElementType().isF32() && !gpu::isForGpu(*this))
    return emitOpError() << "takes " << getType().getElementType() << " only on a GPU";
  return success();
}

SizeRule RotaryOp::getSizeRule(unsigned, int64_t axis) {
  return {SizeRule::Kind::Broadcast,
          {{getInput(), getAxes()[axis]}, {getCosines(), axis}, {getSines(), axis}}};
}

} // namespace dtf
