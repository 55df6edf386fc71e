#include "dtf/Formats/TensorProto.h"

#include <google/protobuf/io/coded_stream.h>

namespace dtf {

static Result<Tensor> decodePackedStrings(const Shape &shape, std::string_view content) {
  Status damaged = invalidArgument("its strings do not fill the shape ", formatShape(shape));
  if (std::cmp_greater(product(shape), content.size()))
    return damaged;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<uint32_t> lengths(product(shape));
  uint64_t total = 0;
  for (uint32_t &length : lengths) {
    if (!stream.ReadVarint32(&length))
      return damaged;
    total += length;
  }
  content.remove_prefix(stream.CurrentPosition());
  if (total != content.size())
    return damaged;
  DTF_ASSIGN(Tensor strings, Tensor::allocate(ElementType::String, shape));
  for (size_t i = 0; i < lengths.size(); content.remove_prefix(lengths[i++]))
    strings.values<TensorString>()[i] = content.substr(0, lengths[i]);
  return strings;
}

Result<Tensor> decodeTensorContent(ElementType element, const Shape &shape,
                                   std::string_view content) {
  if (element == ElementType::String)
    return decodePackedStrings(shape, content);
  DTF_ASSIGN(Tensor tensor, Tensor::fromBytes(element, shape, content));
  // Kernels rely on a true being 1.
  if (element == ElementType::Bool)
    for (size_t i = 0; i < content.size(); ++i)
      tensor.values<bool>()[i] = content[i] != 0;
  return tensor;
}

} // namespace dtf
