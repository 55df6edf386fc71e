#include "Tensors.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Support/OutOfMemory.h"

#include <google/protobuf/io/coded_stream.h>

namespace dtf {

static Result<Tensor> decodeStrings(const std::string &content, const Shape &shape) {
  Status damaged = invalidArgument("its strings do not fill the shape ", formatShape(shape));
  if (std::cmp_greater(product(shape), content.size()))
    return damaged;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<uint32_t> lengths(product(shape));
  if (!std::ranges::all_of(lengths, [&](uint32_t &length) {
        return stream.ReadVarint32(&length) && length <= content.size();
      }))
    return damaged;
  DTF_ASSIGN(Tensor strings, Tensor::allocate(ElementType::String, shape));
  for (size_t i = 0; i < lengths.size(); ++i) {
    TensorString &text = strings.values<TensorString>()[i];
    text.resize(lengths[i]);
    if (!stream.ReadRaw(text.data(), static_cast<int>(lengths[i])))
      return damaged;
  }
  return strings;
}

Result<Tensor> fromWire(const master::Tensor &encoded) {
  std::optional<ElementType> element = fromDataType(encoded.data_type());
  if (!element)
    return Status(StatusCode::Unimplemented, "TensorFlow's element type ", encoded.data_type(),
                  " is not supported");
  Shape shape;
  for (const logs::Shape::Dim &dim : encoded.shape().dim())
    shape.push_back(dim.size());
  if (!checkedProduct(shape))
    return invalidArgument("[", strJoin(shape), "] is not a possible shape");
  if (*element == ElementType::String)
    return orOutOfMemory([&] { return decodeStrings(encoded.content(), shape); });
  return Tensor::fromBytes(*element, shape, encoded.content());
}

void toWire(const Tensor &tensor, master::Tensor &encoded) {
  encoded.set_data_type(toDataType(tensor.type()));
  logs::Shape &shape = *encoded.mutable_shape();
  for (int64_t size : tensor.shape())
    shape.add_dim()->set_size(size);
  if (tensor.type() != ElementType::String)
    return encoded.set_content(tensor.data(), tensor.byteSize());
  for (const TensorString &text : tensor.values<TensorString>())
    encoded.add_strings(text.data(), text.size());
}

} // namespace dtf
