#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult SubstringOp::verify() {
  for (Value bound : {getStart(), getLength()})
    if (typeOf(bound).getRank() > 0 &&
        failed(verifyCompatibleShape(typeOf(bound).getShape(), getType().getShape())))
      return emitOpError() << "needs a start and a length that are scalars or have the shape of "
                           << getInput().getType() << ", but has " << bound.getType();
  return success();
}

LogicalResult HashOp::verify() {
  if (size_t wanted = getFunction() == HashFunction::Sip ? 2 : 0; getKey().size() != wanted)
    return emitOpError() << "needs a key of " << wanted << " integers for '"
                         << stringifyHashFunction(getFunction()) << "', but has "
                         << getKey().size();
  RankedTensorType input = getInput().getType();
  bool hashesRows = !isa<StringType>(input.getElementType());
  if (input.getRank() != getType().getRank() + (hashesRows ? 1 : 0) ||
      input.getShape().take_front(getType().getRank()) != getType().getShape())
    return emitOpError() << "gives one hash for each " << (hashesRows ? "row" : "string") << " of "
                         << input << ", but its result is " << getType();
  return success();
}

LogicalResult CrossOp::verify() {
  if (getNumOperands() == 0)
    return emitOpError() << "needs at least one column";
  if (getSparse().size() % 3 != 0)
    return emitOpError() << "needs indices, values and a shape for each sparse column, but has "
                         << getSparse().size() << " tensors";
  for (auto [index, part] : llvm::enumerate(getSparse())) {
    static constexpr std::array<const char *, 3> needs{
        "an i64 matrix for the indices", "a vector for the values", "an i64 vector for the shape"};
    RankedTensorType type = typeOf(part);
    if (type.getRank() != (index % 3 == 0 ? 2 : 1) ||
        (index % 3 != 1 && !type.getElementType().isInteger()))
      return emitOpError() << "needs " << needs[index % 3] << " of sparse column " << index / 3
                           << ", but has " << type;
  }
  for (Value column : getDense())
    if (int64_t rank = typeOf(column).getRank(); rank != 1 && rank != 2)
      return emitOpError() << "needs a vector or a matrix for a dense column, but has "
                           << column.getType();
  return success();
}

LogicalResult NgramsOp::verify() {
  for (int64_t width : getWidths())
    if (width < 1 || width > INT32_MAX)
      return emitOpError() << "needs widths from 1 to " << INT32_MAX << ", but has " << width;
  return success();
}

} // namespace dtf
