#include "LargeConstants.h"

#include "dtf/Dialect/Parameters.h"

using namespace mlir;

namespace dtf::import {

/// Whether the range has nothing but copies of `element`. It stops at the first other.
static Result<bool> repeats(const SourceFile &source, ByteRange range, std::string_view element) {
  bool differs = false;
  Status status = source.read(range, [&](std::string_view chunk) {
    differs = !chunk.starts_with(element) || !chunk.starts_with(chunk.substr(element.size()));
    return differs ? Status(StatusCode::Cancelled) : Status();
  });
  if (!differs)
    DTF_TRY(status);
  return !differs;
}

Result<ElementsAttr> LargeConstants::read(uint64_t offset, RankedTensorType type) const {
  auto dense = [&](const char *bytes, size_t size) -> ElementsAttr {
    return DenseElementsAttr::getFromRawBuffer(type, {bytes, size});
  };
  uint64_t size = knownBytesOf(type);
  if (!source.stored)
    return dense(&source.contents[offset], size);
  // A splat fuses into its users, and takes no memory.
  std::string first(size / type.getNumElements(), '\0');
  DTF_TRY(source.read({offset, first.size()}, first.data()));
  DTF_ASSIGN(bool isSplat, repeats(source, {offset, size}, first));
  if (isSplat)
    return dense(first.data(), first.size());
  DTF_ASSIGN(ParameterAttr parameter, parameterIn(*source.stored, offset, type));
  return cast<ElementsAttr>(parameter);
}

Result<ElementsAttr> LargeConstants::at(uint64_t offset, RankedTensorType type) {
  ElementsAttr &value = known[{offset, type}];
  if (!value) {
    DTF_ASSIGN(value, read(offset, type));
  }
  return value;
}

} // namespace dtf::import
