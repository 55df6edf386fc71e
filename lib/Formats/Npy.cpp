#include "dtf/Formats/NumPy.h"

#include "dtf/Formats/TensorConversion.h"
#include "dtf/Support/Document.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace dtf {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct Header {
  std::string descriptor;
  bool fortranOrder = false;
  Shape shape;
};

template <typename... Parts>
Status damagedNpy(const Parts &...parts) {
  return Status(StatusCode::DataLoss, "not a sound .npy file: ", parts...);
}

/// The header is a Python dict.
Result<Header> parseHeader(std::string_view text) {
  Result<nlohmann::json> parsed = parseDocument(text);
  if (!parsed.ok() || !parsed->is_object())
    return damagedNpy("its header gives no type or no shape");
  nlohmann::json descriptor = (*parsed)["descr"], shape = (*parsed)["shape"];
  if (descriptor.is_array())
    return Status(StatusCode::Unimplemented, "arrays with named fields are not supported");
  if (!descriptor.is_string() || !shape.is_array())
    return damagedNpy("its header gives no type or no shape");
  Header header{descriptor, (*parsed)["fortran_order"] == "True"};
  for (const nlohmann::json &size : shape) {
    std::string digits = size.is_string() ? size.get<std::string>() : quoteValue(size);
    if (digits.ends_with('L')) // Python 2 wrote long integers so.
      digits.pop_back();
    header.shape.push_back(parseInteger(digits).value_or(-1));
  }
  if (header.descriptor.size() < 2 || !checkedProduct(header.shape))
    return damagedNpy("its header gives an impossible type or shape");
  return header;
}

Result<Header> takeHeader(std::string_view &bytes) {
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < 12)
    return damagedNpy("it does not begin with NumPy's header");
  size_t lengthBytes = bytes[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], lengthBytes);
  bytes.remove_prefix(8 + lengthBytes);
  if (length > bytes.size())
    return damagedNpy("its header is cut short");
  std::string_view dict = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return parseHeader(dict);
}

void appendUtf8(std::string &text, uint32_t point) {
  int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  text += static_cast<char>(extra ? (0xff80 >> extra) | (point >> (6 * extra)) : point);
  while (extra--)
    text += static_cast<char>(0x80 | ((point >> (6 * extra)) & 0x3f));
}

std::string decodeString(std::string_view item, bool unicode) {
  std::string text;
  if (!unicode)
    text = item;
  for (size_t i = 0; unicode && i < item.size(); i += 4) {
    uint32_t point = 0;
    std::memcpy(&point, &item[i], 4);
    appendUtf8(text, point);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

std::string toRowMajor(std::string_view bytes, const Shape &shape, size_t itemBytes) {
  std::string ordered;
  ordered.reserve(bytes.size());
  for (int64_t i = 0, count = product(shape); i < count; ++i) {
    int64_t source = 0;
    for (int64_t rest = i, axis = std::ssize(shape) - 1; axis >= 0; rest /= shape[axis--])
      source = (source * shape[axis]) + (rest % shape[axis]);
    ordered += bytes.substr(source * itemBytes, itemBytes);
  }
  return ordered;
}

std::optional<ElementType> elementTypeOf(std::string_view descriptor) {
  if (descriptor[0] == 'S' || descriptor[0] == 'U' || descriptor[0] == 'V')
    return ElementType::String;
  for (const ElementInfo &info : kElementInfos)
    if (!descriptor.empty() && descriptor == info.numPyDescriptor)
      return info.type;
  return std::nullopt;
}

} // namespace

std::optional<size_t> findRank(std::string_view start) {
  Result<Header> header = takeHeader(start);
  return header.ok() ? std::optional(header->shape.size()) : std::nullopt;
}

std::optional<NpyLayout> findPlainLayout(std::string_view start) {
  std::string_view rest = start;
  Result<Header> header = takeHeader(rest);
  if (!header.ok() || header->fortranOrder || header->descriptor[0] == '>')
    return std::nullopt;
  std::optional<ElementType> type = elementTypeOf(header->descriptor.substr(1));
  // A bool may be any byte there, and must be 0 or 1 here.
  if (!type || !isPlain(*type) || type == ElementType::Bool)
    return std::nullopt;
  return NpyLayout{{*type, header->shape}, start.size() - rest.size()};
}

Result<Tensor> decodeNpy(std::string_view bytes) {
  DTF_ASSIGN(Header header, takeHeader(bytes));
  std::string_view descriptor = std::string_view(header.descriptor).substr(1);
  if (descriptor[0] == 'O')
    return Status(StatusCode::Unimplemented,
                  "the array holds pickled Python objects, which only running Python code could "
                  "read; save it with a numeric or string dtype");
  std::optional<ElementType> type = elementTypeOf(descriptor);
  int64_t width = parseInteger(descriptor.substr(1)).value_or(-1);
  if (!type || width < 0 || width > INT32_MAX)
    return Status(StatusCode::Unimplemented, "NumPy's dtype '", header.descriptor,
                  "' is not supported");
  bool unicode = descriptor[0] == 'U';
  size_t itemBytes = unicode ? 4 * width : width, count = product(header.shape);
  if (itemBytes == 0 || count > bytes.size() / itemBytes)
    return damagedNpy("it is cut short: ", bytes.size(), " bytes cannot hold ", *type,
                      formatShape(header.shape));
  bytes = bytes.substr(0, count * itemBytes);

  std::string rewritten;
  if (header.fortranOrder)
    bytes = rewritten = toRowMajor(bytes, header.shape, itemBytes);
  if (header.descriptor[0] == '>' && (unicode || isPlain(*type))) {
    bytes = rewritten = std::string(bytes);
    size_t word = unicode ? 4 : itemBytes;
    for (size_t i = 0; i < rewritten.size(); i += word)
      std::reverse(&rewritten[i], &rewritten[i] + word);
  }
  if (type != ElementType::String) {
    DTF_ASSIGN(Tensor tensor, Tensor::fromBytes(*type, header.shape, bytes));
    if (type == ElementType::Bool)
      for (uint8_t &flag : tensor.values<uint8_t>())
        flag = flag != 0;
    return tensor;
  }
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(*type, header.shape));
  for (size_t i = 0; i < count; ++i) {
    std::string_view item = bytes.substr(i * itemBytes, itemBytes);
    tensor.values<TensorString>()[i] = descriptor[0] == 'V' ? item : decodeString(item, unicode);
  }
  return tensor;
}

Result<std::string> encodeNpy(const Tensor &tensor) {
  std::string_view descriptor = infoOf(tensor.type()).numPyDescriptor;
  if (isFloat(tensor.type()) && descriptor.empty()) {
    DTF_ASSIGN(Tensor widened, convertElements(tensor, ElementType::F32));
    return encodeNpy(widened);
  }
  bool isString = tensor.type() == ElementType::String;
  if (!isString && descriptor.empty())
    return invalidArgument("NumPy cannot hold a ", tensor.type(), " value");
  size_t width = 1, shortest = SIZE_MAX;
  bool anyEndsInNul = false;
  if (isString) {
    for (const TensorString &text : tensor.values<TensorString>()) {
      width = std::max(width, text.size());
      shortest = std::min(shortest, text.size());
      anyEndsInNul |= text.ends_with('\0');
    }
  }
  if (anyEndsInNul && shortest != width)
    return invalidArgument("a string ends in a NUL, which NumPy drops unless all have one length; "
                           "print the strings, or fetch them from Python");

  std::string dict = strCat(
      "{'descr': '", isString ? strCat(anyEndsInNul ? "|V" : "|S", width) : strCat("<", descriptor),
      "', 'fortran_order': False, 'shape': (", strJoin(tensor.shape()),
      tensor.rank() == 1 ? "," : "", "), }");
  // The elements start at a multiple of 64 bytes.
  dict.append(63 - ((kNpyMagic.size() + 4 + dict.size()) % 64), ' ').push_back('\n');
  std::string bytes(kNpyMagic);
  bytes.append({1, 0, static_cast<char>(dict.size() & 255), static_cast<char>(dict.size() >> 8)});
  bytes += dict;
  if (!isString)
    bytes += tensor.bytes();
  else
    for (const TensorString &text : tensor.values<TensorString>())
      bytes.append(text).append(width - text.size(), '\0');
  return bytes;
}

} // namespace dtf
