#include "dtf/Formats/TensorText.h"

#include "dtf/Support/Hash.h"

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace dtf {

using Json = nlohmann::json;

static std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\')
      quoted.append({'\\', c});
    else if (std::iscntrl(static_cast<unsigned char>(c)))
      quoted += c == '\n' ? "\\n" : "\\x" + toHex({&c, 1});
    else
      quoted += c;
  }
  return quoted + '"';
}

static std::string formatElement(const Tensor &tensor, int64_t index) {
  if (tensor.type() == ElementType::String)
    return quote(tensor.values<TensorString>()[index]);
  if (!isPlain(tensor.type()))
    return strCat("<", tensor.type(), ">");
  return visitPlain(tensor.type(), [&]<typename T>(T) -> std::string {
    T value = tensor.values<T>()[index];
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else {
      using Printable = std::conditional_t<std::is_integral_v<T> || sizeof(T) >= 4, T, float>;
      std::array<char, 32> digits;
      return {digits.data(), std::to_chars(digits.begin(), digits.end(), Printable(value)).ptr};
    }
  });
}

static void formatAxis(const Tensor &tensor, size_t axis, int64_t offset, bool brief,
                       std::string &text) {
  if (axis == tensor.rank()) {
    text += formatElement(tensor, offset);
    return;
  }
  constexpr int64_t shownAtEachEnd = 3;
  int64_t size = tensor.shape()[axis];
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    text += i ? ", " : "";
    if (brief && i == shownAtEachEnd && size > 2 * shownAtEachEnd) {
      text += "..., ";
      i = size - shownAtEachEnd;
    }
    formatAxis(tensor, axis + 1, (offset * size) + i, brief, text);
  }
  text += ']';
}

std::string formatTensor(const Tensor &tensor, int64_t limit) {
  // An empty tensor's other axes could spell billions of brackets.
  if (tensor.size() == 0)
    return "[]";
  std::string text;
  formatAxis(tensor, 0, 0, tensor.size() > limit, text);
  return text;
}

static bool collectLeaves(const Json &json, std::span<const int64_t> shape,
                          std::vector<const Json *> &leaves) {
  if (shape.empty()) {
    leaves.push_back(&json);
    return json.is_primitive() && !json.is_null();
  }
  if (!json.is_array() || std::ssize(json) != shape[0])
    return false;
  for (const Json &item : json)
    if (!collectLeaves(item, shape.subspan(1), leaves))
      return false;
  return true;
}

static ElementType elementTypeOf(const Json &leaf) {
  if (leaf.is_string())
    return ElementType::String;
  if (leaf.is_boolean())
    return ElementType::Bool;
  bool tooLarge = leaf.is_number_unsigned() && leaf.get<uint64_t>() > INT64_MAX;
  return leaf.is_number_float() || tooLarge ? ElementType::F64 : ElementType::I64;
}

Result<Tensor> parseTensor(std::string_view text) {
  constexpr size_t maxRank = 32;
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::out_of_range &) {
    return invalidArgument("'", text, "' has a number that is too large for f64");
  } catch (const Json::exception &) {
    return invalidArgument("'", text, "' is not a value such as 2.5, true, \"text\" or [1, 2]");
  }
  Shape shape;
  for (const Json *level = &json; level && level->is_array() && shape.size() < maxRank;
       level = level->empty() ? nullptr : &level->front())
    shape.push_back(std::ssize(*level));
  std::vector<const Json *> leaves;
  if (!collectLeaves(json, shape, leaves))
    return invalidArgument("'", text, "' is not a rectangular array");

  ElementType type = leaves.empty() ? ElementType::F64 : elementTypeOf(*leaves[0]);
  for (const Json *leaf : leaves) {
    if (elementTypeOf(*leaf) == type)
      continue;
    if (!leaf->is_number() || !leaves[0]->is_number())
      return invalidArgument("'", text, "' mixes kinds of values");
    type = ElementType::F64;
  }
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type, shape));
  auto fill = [&]<typename T>(T) {
    for (size_t i = 0; i < leaves.size(); ++i)
      tensor.values<T>()[i] = leaves[i]->get<T>();
  };
  if (type == ElementType::String)
    for (size_t i = 0; i < leaves.size(); ++i)
      tensor.values<TensorString>()[i] = leaves[i]->get_ref<const std::string &>();
  else if (type == ElementType::Bool)
    fill(bool());
  else if (type == ElementType::I64)
    fill(int64_t());
  else
    fill(double());
  return tensor;
}

} // namespace dtf
