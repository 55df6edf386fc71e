#include "dtf/Formats/WireTensors.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Formats/TensorProto.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {

Result<Tensor> fromWire(const logs::Tensor &encoded) {
  std::optional<ElementType> element = fromDataType(encoded.data_type());
  if (!element)
    return Status(StatusCode::Unimplemented, "TensorFlow's element type ", encoded.data_type(),
                  " is not supported");
  Shape shape;
  for (const logs::Shape::Dim &dim : encoded.shape().dim())
    shape.push_back(dim.size());
  if (!checkedProduct(shape))
    return invalidArgument("[", strJoin(shape), "] is not a possible shape");
  return orOutOfMemory(
      [&] { return decodeElements(*element, shape, encoded, /*keepsSplats=*/false); });
}

void toWire(const Tensor &tensor, logs::Tensor &encoded) {
  encoded.set_data_type(toDataType(tensor.type()));
  logs::Shape &shape = *encoded.mutable_shape();
  for (int64_t size : tensor.shape())
    shape.add_dim()->set_size(size);
  if (tensor.type() != ElementType::String)
    return encoded.set_tensor_content(tensor.data(), tensor.byteSize());
  for (const TensorString &text : tensor.values<TensorString>())
    encoded.add_string_val(text.data(), text.size());
}

} // namespace dtf
