#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult ReaderReadOp::verify() {
  if (!isa<StringType>(getQueue().getType().getComponents().front().getElementType()))
    return emitOpError() << "needs a queue of file names, but has " << getQueue().getType();
  if (typeOf(getValues()).getRank() != (getCount() ? 1 : 0))
    return emitOpError() << "gives vectors with a count and scalars without, not "
                         << getValues().getType();
  return success();
}

static LogicalResult verifyStagedFields(Operation *op, ArrayRef<int64_t> fields, size_t count,
                                        int64_t width) {
  if (fields.empty() || (fields.size() == count && fields.front() >= 0 && fields.back() < width &&
                         std::ranges::adjacent_find(fields, std::greater_equal()) == fields.end()))
    return success();
  return op->emitOpError() << "needs one field of the item for each of its " << count
                           << " values, in rising order, but has [" << fields << "]";
}

LogicalResult StageOp::verify() {
  return verifyStagedFields(*this, getFields(), getValues().size(),
                            static_cast<int64_t>(std::min<uint64_t>(getWidth(), UINT16_MAX)));
}

LogicalResult UnstageOp::verify() {
  return verifyStagedFields(*this, getFields(), getValues().size(), UINT16_MAX);
}

} // namespace dtf
