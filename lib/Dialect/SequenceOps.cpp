#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult ExtendOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType base = typeOf(adaptor.getBase()), rows = typeOf(adaptor.getRows());
  if (!adaptor.getStarts() != !adaptor.getLength())
    return emitOptionalError(location, "the starts and the length go together");
  if (rows.getRank() < (adaptor.getStarts() ? 2 : 1) || base.getRank() != rows.getRank() ||
      failed(verifyCompatibleShape(base.getShape().drop_front(), rows.getShape().drop_front())))
    return emitOptionalError(location, "cannot extend ", base, " by ", rows);
  SmallVector<int64_t> shape(rows.getShape());
  shape.front() = ShapedType::kDynamic;
  types.push_back(rows.clone(shape));
  return success();
}

SizeRule ExtendOp::getSizeRule(unsigned, int64_t axis) {
  if (axis > 0)
    return SizeRule::of(getRows(), axis);
  return getLength() ? SizeRule{SizeRule::Kind::Held, {{getLength(), -1}}}
                     : SizeRule{SizeRule::Kind::Sum, {{getBase(), 0}, {getRows(), 0}}};
}

ShardingRule ExtendOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::collecting(*this);
  for (int64_t axis = 1; axis < getType().getRank(); ++axis)
    rule.add({axis, axis, axis == 1 ? 0 : Factor::kNone}, axis);
  return rule;
}

} // namespace dtf
