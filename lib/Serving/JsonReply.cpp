#include "JsonCodec.h"
#include "WireTensors.h"

#include "dtf/Support/Document.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <cmath>

namespace dtf::serving {

/// A float gets the fewest digits that read back as the same.
template <typename T>
static void appendElement(T value, std::string &text) {
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (!std::is_integral_v<T> && sizeof(T) == 2) {
    appendElement(static_cast<float>(value), text);
  } else if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
  } else {
    std::array<char, 32> digits;
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
}

/// Ends the list that `text` has begun, each of whose items has a comma after it.
static void closeList(std::string &text) {
  if (text.ends_with(','))
    text.pop_back();
  text += ']';
}

// A document of nlohmann's would take 16 bytes for each element, and write a float as a double.
static Status appendData(const Tensor &tensor, std::string &text) {
  text += '[';
  if (tensor.type() != ElementType::String) {
    visitPlain(tensor.type(), [&]<typename T>(T) {
      for (T value : tensor.values<T>()) {
        appendElement(value, text);
        text += ',';
      }
    });
  } else {
    try {
      for (const TensorString &each : tensor.values<TensorString>())
        text += nlohmann::json(std::string_view(each)).dump() + ',';
    } catch (const nlohmann::json::type_error &) {
      return invalidArgument("it has bytes that are not UTF-8, which JSON cannot hold; ask for it "
                             "with the parameter 'binary_data', or over gRPC");
    }
  }
  closeList(text);
  return {};
}

/// The text of an object, with room for one more field.
static std::string openObject(const nlohmann::json &fields) {
  std::string text = quoteValue(fields);
  text.back() = ',';
  return text;
}

Result<JsonReply> encodeJsonReply(const InferRequest &request, const Outputs &outputs) {
  nlohmann::json head{{"model_name", request.model}, {"model_version", kModelVersion}};
  if (!request.id.empty())
    head["id"] = request.id;
  std::string text = openObject(head) + R"("outputs":[)", binary;
  bool hasBinary = false;
  for (const auto &[name, value] : outputs) {
    text += openObject(
        {{"name", name}, {"datatype", datatypeOf(value.type())}, {"shape", value.shape()}});
    if (request.wantsBinary(name)) {
      hasBinary = true;
      size_t before = binary.size();
      appendRaw(value, binary);
      text += R"("parameters":{"binary_data_size":)" + std::to_string(binary.size() - before) + '}';
    } else {
      text += R"("data":)";
      DTF_TRY(appendData(value, text).within("output '", name, "'"));
    }
    text += "},";
  }
  closeList(text);
  text += '}';
  std::optional<size_t> jsonBytes = hasBinary ? std::optional(text.size()) : std::nullopt;
  return JsonReply{std::move(text += binary), jsonBytes};
}

} // namespace dtf::serving
