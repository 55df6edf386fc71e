#include "dtf/Formats/TensorEncoding.h"

#include "dtf/Support/OutOfMemory.h"

#include <algorithm>
#include <cstring>

namespace dtf {

static constexpr int kMaxNesting = 64;

void encodeType(const TensorType &type, proto::TensorType &encoded) {
  encoded.set_element(static_cast<uint32_t>(type.element));
  encoded.mutable_dims()->Assign(type.dims.begin(), type.dims.end());
}

Result<TensorType> decodeType(const proto::TensorType &encoded) {
  std::optional<ElementType> element = elementTypeNumbered(encoded.element());
  if (!element)
    return Status(StatusCode::DataLoss, "unknown element type ", encoded.element());
  return TensorType{*element, Shape(encoded.dims().begin(), encoded.dims().end())};
}

static void appendSized(std::string &bytes, std::string_view item) {
  uint64_t size = item.size();
  bytes.append(reinterpret_cast<const char *>(&size), sizeof(size)).append(item);
}

static std::optional<std::string_view> takeSized(std::string_view &bytes) {
  uint64_t size = 0;
  if (bytes.size() < sizeof(size))
    return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof(size));
  bytes.remove_prefix(sizeof(size));
  if (size > bytes.size())
    return std::nullopt;
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

std::string encodeElements(const Tensor &tensor) {
  std::string bytes;
  if (isBytes(tensor.type())) {
    bytes = tensor.bytes();
  } else if (tensor.type() == ElementType::String) {
    for (const TensorString &text : tensor.values<TensorString>())
      appendSized(bytes, text);
  } else if (tensor.type() == ElementType::Nested) {
    for (const Tensor &item : tensor.values<Tensor>()) {
      proto::Constant encoded;
      encodeConstant(item, encoded);
      appendSized(bytes, encoded.SerializeAsString());
    }
  }
  return bytes;
}

static Result<Tensor> decodeNested(const TensorType &type, std::string_view bytes, int depth) {
  if (type.element == ElementType::None)
    return Tensor();
  if (isBytes(type.element))
    return Tensor::fromBytes(type.element, type.dims, bytes);
  auto damaged = [&] {
    return Status(StatusCode::DataLoss, "the elements of a ", type.str(), " tensor are damaged");
  };
  std::optional<int64_t> count = checkedProduct(type.dims);
  if (type.element == ElementType::Resource || depth > kMaxNesting || !count ||
      *count * sizeof(uint64_t) > bytes.size())
    return damaged();
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
  for (int64_t i = 0; i < *count; ++i) {
    std::optional<std::string_view> item = takeSized(bytes);
    if (!item)
      return damaged();
    if (type.element == ElementType::String) {
      tensor.values<TensorString>()[i] = *item;
      continue;
    }
    proto::Constant encoded;
    if (!encoded.ParseFromString(std::string(*item)))
      return damaged();
    DTF_ASSIGN(TensorType itemType, decodeType(encoded.type()));
    DTF_ASSIGN(tensor.values<Tensor>()[i], decodeNested(itemType, encoded.data(), depth + 1));
  }
  return tensor;
}

Result<Tensor> decodeElements(const TensorType &type, std::string_view bytes) {
  return orOutOfMemory([&] { return decodeNested(type, bytes, 0); });
}

void encodeConstant(const Tensor &tensor, proto::Constant &encoded) {
  encodeType(tensor.tensorType(), *encoded.mutable_type());
  encoded.set_data(encodeElements(tensor));
}

static Result<Tensor> decodeSplat(const TensorType &type, std::string_view bytes) {
  DTF_ASSIGN(Tensor element, decodeElements({type.element, {}}, bytes));
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
  int64_t count = tensor.size();
  copyElements(type.element, tensor.data(), element.data(), std::min<int64_t>(count, 1));
  for (int64_t filled = 1; filled < count; filled *= 2)
    copyElements(type.element, tensor.data() + (filled * sizeOf(type.element)), tensor.data(),
                 std::min(filled, count - filled));
  return tensor;
}

Result<Tensor> decodeConstant(const proto::Constant &encoded) {
  DTF_ASSIGN(TensorType type, decodeType(encoded.type()));
  if (!encoded.splat() || type.element == ElementType::None)
    return decodeElements(type, encoded.data());
  return orOutOfMemory([&] { return decodeSplat(type, encoded.data()); });
}

} // namespace dtf
