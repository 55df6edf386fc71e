#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

LogicalResult SummaryOp::verify() {
  RankedTensorType type = typeOf(getValue());
  ElementType element = toElementType(type.getElementType());
  if (getKind() != SummaryKind::Whole && !isFloat(element) && !isInteger(element))
    return emitOpError() << "needs numbers, but has " << type << "; note the `whole` tensor";
  if (getKind() == SummaryKind::Scalar && type.getRank() > 0)
    return emitOpError() << "needs a scalar, but has " << type
                         << "; reduce it, or ask for a histogram";
  if (getKind() == SummaryKind::Image && (type.getRank() != 4 || element == ElementType::BF16 ||
                                          (isInteger(element) && element != ElementType::U8)))
    return emitOpError() << "needs a batch of images of ui8, f16, f32 or f64, but has " << type;
  if (getKind() == SummaryKind::Audio &&
      (type.getRank() < 2 || type.getRank() > 3 || element != ElementType::F32 || !getRate()))
    return emitOpError() << "needs a `rate` and a batch of sounds of f32, but has " << type;
  return success();
}

template <typename Op>
static LogicalResult verifyNames(Op op) {
  size_t count = op.getValues().size();
  if (op.getNames().size() == count && op.getParts().size() == count)
    return success();
  return op.emitOpError() << "has " << op.getNames().size() << " names and " << op.getParts().size()
                          << " parts for " << count << " values";
}

LogicalResult SaveOp::verify() { return verifyNames(*this); }
LogicalResult RestoreOp::verify() { return verifyNames(*this); }

} // namespace dtf
