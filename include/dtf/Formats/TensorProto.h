// The elements of TensorFlow's `TensorProto`, which graphs and clients both use.

#ifndef DTF_FORMATS_TENSORPROTO_H
#define DTF_FORMATS_TENSORPROTO_H

#include "dtf/Support/Tensor.h"

#include <bit>

namespace dtf {

/// Reads `tensor_content`. Strings are all their lengths as varints, and then all their bytes.
Result<Tensor> decodeTensorContent(ElementType element, const Shape &shape,
                                   std::string_view content);

/// The field that lists elements of type `T`.
template <typename T>
const auto &listedElementsOf(const auto &proto) {
  if constexpr (std::is_same_v<T, TensorString>)
    return proto.string_val();
  else if constexpr (std::is_same_v<T, float>)
    return proto.float_val();
  else if constexpr (std::is_same_v<T, double>)
    return proto.double_val();
  else if constexpr (std::is_same_v<T, bool>)
    return proto.bool_val();
  else if constexpr (std::is_same_v<T, int64_t>)
    return proto.int64_val();
  else if constexpr (std::is_same_v<T, uint64_t>)
    return proto.uint64_val();
  else if constexpr (std::is_same_v<T, uint32_t>)
    return proto.uint32_val();
  else if constexpr (std::is_integral_v<T>)
    return proto.int_val();
  else
    return proto.half_val();
}

/// The elements are in `tensor_content`, or else in the list for their type, whose last repeats.
/// With `keepsSplats`, a list that fills the shape with one element gives a scalar.
Result<Tensor> decodeElements(ElementType element, const Shape &shape, const auto &proto,
                              bool keepsSplats) {
  if (!proto.tensor_content().empty())
    return decodeTensorContent(element, shape, proto.tensor_content());
  auto fromList = [&]<typename T>(const T &) -> Result<Tensor> {
    const auto &list = listedElementsOf<T>(proto);
    bool isSplat = keepsSplats && list.size() <= 1 && product(shape) > 0;
    DTF_ASSIGN(Tensor value, Tensor::allocate(element, isSplat ? Shape() : shape));
    T item{};
    int index = 0;
    for (T &slot : value.template values<T>()) {
      if (index < list.size()) {
        if constexpr (sizeof(T) == 2 && !std::is_integral_v<T>)
          item = std::bit_cast<T>(static_cast<uint16_t>(list[index++]));
        else
          item = static_cast<T>(list[index++]);
      }
      slot = item;
    }
    return value;
  };
  return isPlain(element) ? visitPlain(element, fromList) : fromList(TensorString());
}

} // namespace dtf

#endif // DTF_FORMATS_TENSORPROTO_H
