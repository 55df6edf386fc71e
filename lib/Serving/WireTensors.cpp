#include "WireTensors.h"

#include "dtf/Formats/CInterface.h"

#include <cstring>
#include <ranges>

namespace dtf::serving {

static constexpr std::array<std::pair<ElementType, std::string_view>, 14> kDatatypes = {{
    {ElementType::Bool, "BOOL"},
    {ElementType::U8, "UINT8"},
    {ElementType::U16, "UINT16"},
    {ElementType::U32, "UINT32"},
    {ElementType::U64, "UINT64"},
    {ElementType::I8, "INT8"},
    {ElementType::I16, "INT16"},
    {ElementType::I32, "INT32"},
    {ElementType::I64, "INT64"},
    {ElementType::F16, "FP16"},
    {ElementType::BF16, "BF16"},
    {ElementType::F32, "FP32"},
    {ElementType::F64, "FP64"},
    {ElementType::String, "BYTES"},
}};

std::string_view datatypeOf(ElementType type) {
  for (auto [known, name] : kDatatypes)
    if (known == type)
      return name;
  return "";
}

Result<TensorType> Allowance::declare(std::string_view datatype, std::span<const int64_t> shape) {
  auto names = std::views::values(kDatatypes);
  auto found = std::ranges::find(names, datatype);
  if (found == names.end())
    return invalidArgument("there is no datatype ", inQuotes(datatype), "; there are ",
                           strJoin(names));
  if (shape.size() > kMaxRank)
    return invalidArgument("the shape has more than ", kMaxRank, " sizes");
  TensorType type{found.base()->first, {shape.begin(), shape.end()}};
  // A size of 0 does not excuse the others, from which the model may make tensors of its own.
  uint64_t bytes = sizeOf(type.element);
  for (int64_t size : shape) {
    if (size < 0)
      return invalidArgument("the shape [", strJoin(shape), "] has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > left)
      return Status(StatusCode::ResourceExhausted, "with the shape [", strJoin(shape),
                    "], the request's tensors would take more than their limit of ",
                    formatBytes(limit));
  }
  left -= std::min(left, byteSizeOf(type.element, product(shape)));
  return type;
}

Status wrongCount(const TensorType &type, std::string_view given) {
  return invalidArgument("the shape ", formatShape(type.dims), " has ", product(type.dims),
                         " elements, but the data has ", given);
}

static Result<Tensor> decodeRawStrings(const TensorType &type, std::string_view bytes) {
  uint32_t length = 0;
  if (std::cmp_greater(product(type.dims), bytes.size() / sizeof(length)))
    return wrongCount(type, "fewer");
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
  for (TensorString &text : tensor.values<TensorString>()) {
    if (bytes.size() < sizeof(length))
      return wrongCount(type, "fewer");
    std::memcpy(&length, bytes.data(), sizeof(length));
    bytes.remove_prefix(sizeof(length));
    if (length > bytes.size())
      return invalidArgument("a string is said to have ", length, " bytes, but only ", bytes.size(),
                             " are left");
    text = bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  if (!bytes.empty())
    return wrongCount(type, "more");
  return tensor;
}

Result<Tensor> decodeRaw(const TensorType &type, std::string_view bytes) {
  if (type.element == ElementType::String)
    return decodeRawStrings(type, bytes);
  if (size_t needed = byteSizeOf(type.element, product(type.dims)); bytes.size() != needed)
    return invalidArgument(datatypeOf(type.element), " of the shape ", formatShape(type.dims),
                           " takes ", needed, " bytes, but the data has ", bytes.size());
  dtf_tensor view = viewForC(type);
  view.data = bytes.data();
  return copyFromC(view);
}

void appendRaw(const Tensor &tensor, std::string &bytes) {
  if (tensor.type() != ElementType::String) {
    bytes += tensor.bytes();
    return;
  }
  for (const TensorString &text : tensor.values<TensorString>()) {
    auto length = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char *>(&length), sizeof(length)).append(text);
  }
}

} // namespace dtf::serving
