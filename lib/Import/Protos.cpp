#include "Protos.h"

#include "dtf/Formats/DataTypes.h"

#include <bit>

namespace dtf::import {

Result<ElementType> decodeElementType(tf::DataType type) {
  if (std::optional<ElementType> element = fromDataType(type))
    return *element;
  return Status(StatusCode::Unimplemented, "the element type ",
                tf::DataType_IsValid(type) ? tf::DataType_Name(type) : std::to_string(type),
                " is not supported");
}

std::optional<Shape> decodeShape(const tf::TensorShapeProto &shape) {
  if (shape.unknown_rank())
    return std::nullopt;
  Shape dims;
  for (const tf::TensorShapeProto::Dim &dim : shape.dim())
    dims.push_back(std::max(dim.size(), kOpenDim));
  return dims;
}

template <typename T>
static const auto &listOf(const tf::TensorProto &tensor) {
  if constexpr (std::is_same_v<T, TensorString>)
    return tensor.string_val();
  else if constexpr (std::is_same_v<T, float>)
    return tensor.float_val();
  else if constexpr (std::is_same_v<T, double>)
    return tensor.double_val();
  else if constexpr (std::is_same_v<T, bool>)
    return tensor.bool_val();
  else if constexpr (std::is_same_v<T, int64_t>)
    return tensor.int64_val();
  else if constexpr (std::is_same_v<T, uint64_t>)
    return tensor.uint64_val();
  else if constexpr (std::is_same_v<T, uint32_t>)
    return tensor.uint32_val();
  else if constexpr (std::is_integral_v<T>)
    return tensor.int_val();
  else
    return tensor.half_val();
}

Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor) {
  DTF_ASSIGN(ElementType element, decodeElementType(tensor.dtype()));
  Shape shape = decodeShape(tensor.tensor_shape()).value_or(Shape{kOpenDim});
  if (!checkedProduct(shape))
    return invalidArgument("a constant cannot have the shape ", formatShape(shape));
  if (!tensor.tensor_content().empty() && isPlain(element)) {
    DTF_ASSIGN(Tensor value, Tensor::fromBytes(element, shape, tensor.tensor_content()));
    return DecodedTensor{value, shape};
  }
  auto fromList = [&]<typename T>(const T &) -> Result<DecodedTensor> {
    const auto &list = listOf<T>(tensor);
    bool isSplat = list.size() <= 1 && product(shape) > 0;
    DTF_ASSIGN(Tensor value, Tensor::allocate(element, isSplat ? Shape() : shape));
    T item{};
    int index = 0;
    for (T &slot : value.values<T>()) {
      if (index < list.size()) {
        if constexpr (sizeof(T) == 2 && !std::is_integral_v<T>)
          item = std::bit_cast<T>(static_cast<uint16_t>(list[index++]));
        else
          item = static_cast<T>(list[index++]);
      }
      slot = item;
    }
    return DecodedTensor{value, shape};
  };
  return isPlain(element) ? visitPlain(element, fromList) : fromList(TensorString());
}

} // namespace dtf::import
