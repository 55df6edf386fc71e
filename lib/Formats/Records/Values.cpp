// Numbers from their text, from their bytes, and from a `TensorProto`.

#include "Values.h"

#include "Wire.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Formats/TensorProto.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <cstring>

namespace dtf {

std::string excerptOf(std::string_view bytes) {
  constexpr size_t longest = 40;
  std::string escaped = absl::CHexEscape(std::string(bytes.substr(0, longest)));
  return strCat("'", absl::StrReplaceAll(escaped, {{"\\\"", "\""}}),
                bytes.size() > longest ? "...'" : "'");
}

static bool readNumber(absl::string_view text, const Tensor &numbers, int64_t index) {
  auto at = [&]<typename T>(T) { return reinterpret_cast<T *>(numbers.data()) + index; };
  switch (numbers.type()) {
  case ElementType::F32:
    return absl::SimpleAtof(text, at(float()));
  case ElementType::F64:
    return absl::SimpleAtod(text, at(double()));
  case ElementType::I32:
    return absl::SimpleAtoi(text, at(int32_t()));
  case ElementType::I64:
    return absl::SimpleAtoi(text, at(int64_t()));
  case ElementType::U32:
    return absl::SimpleAtoi(text, at(uint32_t()));
  case ElementType::U64:
    return absl::SimpleAtoi(text, at(uint64_t()));
  default:
    return false;
  }
}

Status parseNumber(std::string_view text, const Tensor &numbers, int64_t index) {
  if (readNumber({text.data(), text.size()}, numbers, index))
    return {};
  std::string_view cause;
  if (text.starts_with("\xef\xbb\xbf"))
    cause = "; it begins with a byte order mark, so save the file as UTF-8 without one";
  else if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    cause = "; it looks like UTF-16, so save the file as UTF-8";
  return invalidArgument(excerptOf(text), " is not a valid ", numbers.type(), cause);
}

Result<Tensor> parseNumbers(const Tensor &texts, ElementType element) {
  DTF_ASSIGN(Tensor numbers, Tensor::allocate(element, texts.shape()));
  int64_t index = 0;
  for (const TensorString &text : texts.values<TensorString>()) {
    DTF_TRY(parseNumber(text, numbers, index).within("string ", index));
    ++index;
  }
  return numbers;
}

Result<Tensor> decodeRaw(const Tensor &strings, ElementType element, std::optional<int64_t> length,
                         bool isBigEndian) {
  std::span<const TensorString> given = strings.values<TensorString>();
  auto width = static_cast<int64_t>(sizeOf(element));
  int64_t rowBytes = length.value_or(given.empty() ? 0 : std::ssize(given.front()));
  if (length && *length <= 0)
    return invalidArgument("the length must be positive, but is ", *length);
  for (size_t i = 0; !length && i < given.size(); ++i)
    if (std::ssize(given[i]) != rowBytes)
      return invalidArgument("the strings must have one length, but string 0 has ", rowBytes,
                             " bytes and string ", i, " has ", given[i].size());
  if (rowBytes % width != 0)
    return invalidArgument("a length of ", rowBytes, " bytes is not a multiple of ", width,
                           ", the size of ", element);
  Shape shape = strings.shape();
  shape.push_back(rowBytes / width);
  DTF_ASSIGN(Tensor numbers, Tensor::allocate(element, std::move(shape)));
  auto *row = reinterpret_cast<char *>(numbers.data());
  for (const TensorString &bytes : given) {
    std::fill(row + bytes.copy(row, rowBytes), row + rowBytes, 0);
    for (int64_t at = 0; isBigEndian && at < rowBytes; at += width)
      std::reverse(row + at, row + at + width);
    // Kernels rely on a true being 1.
    for (int64_t at = 0; element == ElementType::Bool && at < rowBytes; ++at)
      row[at] = row[at] != 0 ? 1 : 0;
    row += rowBytes;
  }
  return numbers;
}

namespace {

/// The fields of a `TensorProto`. The runtime has no generated class for it.
struct TensorFields {
  bool read(std::string_view bytes) {
    constexpr uint32_t typeField = 1, shapeField = 2, contentField = 4;
    return wire::forEachField(bytes, [&](const wire::Field &field) {
      if (field.number == typeField)
        dataType = field.value;
      else if (field.number == contentField)
        content = field.bytes;
      return field.number != shapeField || readShape(field.bytes);
    });
  }

  bool readShape(std::string_view bytes) {
    constexpr uint32_t dimField = 2, sizeField = 1;
    return wire::forEachField(bytes, [&](const wire::Field &dim) {
      if (dim.number != dimField)
        return true;
      int64_t &size = shape.emplace_back(0);
      return wire::forEachField(dim.bytes, [&](const wire::Field &field) {
        size = field.number == sizeField ? static_cast<int64_t>(field.value) : size;
        return true;
      });
    });
  }

  uint64_t dataType = 0;
  Shape shape;
  std::string_view content;
};

uint32_t listFieldOf(ElementType element) {
  using enum ElementType;
  constexpr auto fields = std::to_array<std::pair<ElementType, uint32_t>>({{F32, 5},
                                                                           {F64, 6},
                                                                           {String, 8},
                                                                           {I64, 10},
                                                                           {Bool, 11},
                                                                           {F16, 13},
                                                                           {BF16, 13},
                                                                           {U32, 16},
                                                                           {U64, 17}});
  const auto *found = std::ranges::find(fields, element, &std::pair<ElementType, uint32_t>::first);
  constexpr uint32_t smallIntegers = 7;
  return found == fields.end() ? smallIntegers : found->second;
}

/// Fills `tensor` from the list for its type, whose last element repeats.
bool readListed(std::string_view bytes, const Tensor &tensor) {
  ElementType element = tensor.type();
  size_t width = sizeOf(element);
  int64_t count = 0, size = tensor.size();
  auto add = [&](uint64_t bits) {
    bits = element == ElementType::Bool && bits != 0 ? 1 : bits;
    if (count < size)
      std::memcpy(tensor.data() + (width * count++), &bits, width);
  };
  bool isFixed = element == ElementType::F32 || element == ElementType::F64;
  bool isSound = wire::forEachField(bytes, [&](const wire::Field &field) {
    if (field.number != listFieldOf(element))
      return true;
    if (element == ElementType::String) {
      if (count < size)
        tensor.values<TensorString>()[count++] = field.bytes;
      return true;
    }
    if (field.type != wire::Type::Bytes)
      add(field.value);
    uint64_t bits = 0;
    for (wire::Cursor packed(field.bytes); !packed.isAtEnd(); add(bits))
      if (!(isFixed ? packed.readFixed(width, bits) : packed.readVarint(bits)))
        return false;
    return true;
  });
  if (count == 0 && isPlain(element))
    add(0);
  for (; count > 0 && count < size; ++count)
    copyElements(element, tensor.data() + (width * count), tensor.data() + (width * (count - 1)),
                 1);
  return isSound;
}

} // namespace

Result<Tensor> parseTensorProto(std::string_view bytes, ElementType element) {
  auto damaged = [&] { return invalidArgument(excerptOf(bytes), " is not a serialised tensor"); };
  TensorFields fields;
  if (!fields.read(bytes) || !checkedProduct(fields.shape))
    return damaged();
  std::optional<ElementType> found =
      fields.dataType <= INT16_MAX ? fromDataType(static_cast<int>(fields.dataType)) : std::nullopt;
  if (!found || *found == ElementType::None)
    return damaged();
  if (*found != element)
    return invalidArgument("the serialised tensor holds ", *found, ", but ", element,
                           " was asked for");
  if (!fields.content.empty()) {
    Result<Tensor> tensor = decodeTensorContent(element, fields.shape, fields.content);
    return tensor.status().code() == StatusCode::DataLoss
               ? invalidArgument(tensor.status().message())
               : tensor;
  }
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(element, fields.shape));
  return readListed(bytes, tensor) ? Result<Tensor>(tensor) : damaged();
}

} // namespace dtf
