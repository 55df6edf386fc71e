#include "JsonCodec.h"
#include "WireTensors.h"

#include "dtf/Support/Document.h"

#include <simdjson.h>

#include <cmath>
#include <ranges>

namespace dtf::serving {
namespace {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;
static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);

Status tooDeep() {
  return invalidArgument("the request is nested more than ", kMaxNesting, " deep");
}

Status expectType(ondemand::value value, json_type type, std::string_view what) {
  return value.type() == type ? Status() : invalidArgument(what, " must be a JSON ", type);
}

/// Calls `visit` with each key and value. A null counts as absent, as many clients mean it.
template <typename Visitor>
Status forEachField(ondemand::object &object, Visitor visit) {
  for (ondemand::field field : object) {
    std::string_view key = field.unescaped_key();
    if (field.value().type() != json_type::null)
      DTF_TRY(visit(key, field.value()));
  }
  return {};
}

/// For a value that means nothing here. Reading it finds its faults.
Status passOver(ondemand::value value, int depth) {
  json_type type = value.type();
  if (type != json_type::array && type != json_type::object)
    return {};
  if (depth >= kMaxNesting)
    return tooDeep();
  if (type == json_type::object) {
    ondemand::object object = value.get_object();
    return forEachField(
        object, [&](std::string_view, ondemand::value each) { return passOver(each, depth + 1); });
  }
  for (ondemand::value each : value.get_array())
    DTF_TRY(passOver(each, depth + 1));
  return {};
}

Status readText(ondemand::value value, std::string_view what, std::string &target) {
  DTF_TRY(expectType(value, json_type::string, what));
  DTF_ASSIGN(target, takeName(value.get_string(), what));
  return {};
}

template <typename Setter>
Status readParameters(ondemand::value value, int depth, Setter set) {
  DTF_TRY(expectType(value, json_type::object, "'parameters'"));
  ondemand::object object = value.get_object();
  return forEachField(object, [&](std::string_view key, ondemand::value each) {
    Parameter parameter;
    json_type type = each.type();
    if (uint64_t number = 0; type == json_type::number && !each.get_uint64().get(number))
      parameter = number;
    else if (type == json_type::boolean)
      parameter = bool(each.get_bool());
    else if (type == json_type::string)
      parameter = std::string_view(each.get_string());
    else
      DTF_TRY(passOver(each, depth + 1));
    return set(key, parameter);
  });
}

/// JSON has no words for these, and Python writes them so.
std::optional<double> nonFiniteNamed(std::string_view token) {
  if (token == "NaN")
    return NAN;
  if (token == "Infinity" || token == "-Infinity")
    return token.starts_with('-') ? -INFINITY : INFINITY;
  return std::nullopt;
}

template <typename T>
Status readElement(ondemand::value value, T &target, ElementType type) {
  auto token = [&] { return strTrim(value.raw_json_token()); };
  if constexpr (std::is_same_v<T, TensorString>) {
    if (std::string_view text; !value.get_string().get(text)) {
      target = text;
      return {};
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!value.get_bool().get(target))
      return {};
  } else if constexpr (std::is_integral_v<T>) {
    if (int64_t number = 0; !value.get_int64().get(number))
      return narrowInto(target, number, type);
    if (uint64_t number = 0; !value.get_uint64().get(number))
      return narrowInto(target, number, type);
  } else {
    double number = 0;
    std::optional<double> named = value.get_double().get(number) ? nonFiniteNamed(token()) : number;
    if (named) {
      target = static_cast<T>(*named);
      if (std::isfinite(*named) && !std::isfinite(static_cast<double>(target)))
        return invalidArgument(*named, " is out of the range of ", datatypeOf(type));
      return {};
    }
  }
  return invalidArgument(inQuotes(token()), " is not a value of ", datatypeOf(type));
}

/// Fills a tensor from a flat list, or from lists that follow its shape.
template <typename T>
class DataReader {
public:
  explicit DataReader(const Tensor &tensor) : tensor(tensor), elements(tensor.values<T>()) {}

  Status readAll(ondemand::value data) {
    DTF_TRY(read(data, /*depth=*/3));
    if (filled < elements.size())
      return wrongCount(tensor.tensorType(), std::to_string(filled));
    return misfit;
  }

private:
  Status read(ondemand::value value, int depth) {
    // NaN and Infinity have no type.
    if (json_type type = json_type::null; value.type().get(type) || type != json_type::array) {
      if (filled == elements.size())
        return wrongCount(tensor.tensorType(), "more");
      Status status = readElement(value, elements[filled], tensor.type());
      return status.ok() ? (++filled, status) : status.within("element ", filled);
    }
    if (depth >= kMaxNesting)
      return tooDeep();
    size_t first = filled;
    for (ondemand::value each : value.get_array())
      DTF_TRY(read(each, depth + 1));
    if (misfit.ok() && !isWholeAxes(filled - first))
      misfit = invalidArgument("a list of ", filled - first, " elements does not fit the shape ",
                               formatShape(tensor.shape()));
    return {};
  }

  /// Whether so many elements are all of the last few axes.
  bool isWholeAxes(size_t count) const {
    size_t run = 1;
    for (int64_t size : std::views::reverse(tensor.shape())) {
      run *= size;
      if (run == count)
        return true;
    }
    return count == 1 && tensor.rank() == 0;
  }

  const Tensor &tensor;
  const std::span<T> elements;
  size_t filled = 0;
  /// A wrong count is the plainer fault, so this waits for that check.
  Status misfit;
};

class RequestReader {
public:
  RequestReader(size_t jsonBytes, std::string_view binary, uint64_t maxTensorBytes)
      : jsonBytes(jsonBytes), binary(binary), allowance(maxTensorBytes) {}

  Result<InferRequest> read(ondemand::document &document) {
    if (document.type() != json_type::object)
      return invalidArgument("the request must be a JSON object");
    ondemand::object object = document.get_object();
    bool hasInputs = false;
    DTF_TRY(forEachField(object, [&](std::string_view key, ondemand::value value) {
      hasInputs |= key == "inputs";
      return readField(key, value);
    }));
    if (!document.current_location().error())
      return invalidArgument("more text follows the request's JSON; before binary data, its length "
                             "goes in the header Inference-Header-Content-Length");
    if (!hasInputs)
      return invalidArgument("the request has no 'inputs'");
    if (!binary.empty())
      return invalidArgument(binary.size(), " bytes of binary data belong to no input");
    return std::move(request);
  }

private:
  struct Input {
    std::string name, datatype;
    std::optional<Shape> shape;
    std::optional<uint64_t> binaryBytes;
    bool hasData = false;
  };

  Status readField(std::string_view key, ondemand::value value) {
    if (key == "id")
      return readText(value, "the request's id", request.id);
    if (key == "parameters")
      return readParameters(value, 1, std::bind_front(&InferRequest::set, &request));
    if (key != "inputs" && key != "outputs")
      return passOver(value, 1);
    DTF_TRY(expectType(value, json_type::array, inQuotes(key)));
    for (ondemand::value each : value.get_array()) {
      DTF_TRY(expectType(each, json_type::object, "each input and output"));
      ondemand::object object = each.get_object();
      DTF_TRY(key == "inputs" ? readInput(object) : readOutput(object));
    }
    return {};
  }

  Status readOutput(ondemand::object &object) {
    DTF_TRY(checkRoomInList(request.outputs.size(), "outputs"));
    WantedOutput &output = request.outputs.emplace_back();
    return forEachField(object, [&](std::string_view key, ondemand::value value) {
      if (key == "parameters")
        return readParameters(value, 3, std::bind_front(&WantedOutput::set, &output));
      return key == "name" ? readText(value, "an output's name", output.name) : passOver(value, 3);
    });
  }

  static Status readShape(ondemand::value value, Shape &shape) {
    DTF_TRY(expectType(value, json_type::array, "a shape"));
    for (ondemand::value size : value.get_array()) {
      if (size.get_int64().get(shape.emplace_back()))
        return invalidArgument("a shape has the size ", inQuotes(strTrim(size.raw_json_token())),
                               ", which is no 64-bit integer");
      // One more is enough for the refusal.
      if (shape.size() > kMaxRank)
        break;
    }
    return {};
  }

  static Status readInputField(Input &input, std::string_view key, ondemand::value value) {
    if (key == "name")
      return readText(value, "an input's name", input.name);
    if (key == "datatype")
      return readText(value, "a datatype", input.datatype);
    if (key == "shape")
      return readShape(value, input.shape.emplace());
    if (key == "data") {
      input.hasData = true;
      return {};
    }
    if (key != "parameters")
      return passOver(value, 3);
    return readParameters(value, 3, [&](std::string_view name, const Parameter &parameter) {
      if (name != "binary_data_size")
        return checkSupported(name);
      if (!std::holds_alternative<uint64_t>(parameter))
        return invalidArgument("'binary_data_size' must be a number of bytes");
      input.binaryBytes = std::get<uint64_t>(parameter);
      return Status();
    });
  }

  /// The data is read last, since it may stand before the shape.
  Status readInput(ondemand::object &object) {
    DTF_TRY(checkRoomInList(request.inputs.size(), "inputs"));
    Input input;
    DTF_TRY(forEachField(object, std::bind_front(readInputField, std::ref(input))));
    Result<Tensor> value = readValue(input, object);
    if (!value.ok())
      return value.status().within("input ", inQuotes(input.name));
    request.inputs.push_back({std::move(input.name), std::move(*value)});
    return {};
  }

  Result<Tensor> readValue(const Input &input, ondemand::object &object) {
    if (!input.shape || input.datatype.empty())
      return invalidArgument("it needs a 'shape' and a 'datatype'");
    DTF_ASSIGN(TensorType type, allowance.declare(input.datatype, *input.shape));
    if (input.hasData == input.binaryBytes.has_value())
      return invalidArgument("it needs either 'data' or the parameter 'binary_data_size'");
    if (input.binaryBytes) {
      if (*input.binaryBytes > binary.size())
        return invalidArgument("it is said to have ", *input.binaryBytes,
                               " bytes of binary data, but only ", binary.size(), " are left");
      std::string_view own = binary.substr(0, *input.binaryBytes);
      binary.remove_prefix(own.size());
      return decodeRaw(type, own);
    }
    // Each element takes a character and a comma.
    if (std::cmp_greater(product(type.dims), jsonBytes / 2))
      return wrongCount(type, "fewer");
    DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
    object.reset().value();
    ondemand::value data = object.find_field("data");
    DTF_TRY(type.element == ElementType::String ? DataReader<TensorString>(tensor).readAll(data)
                                                : visitPlain(type.element, [&]<typename T>(T) {
                                                    return DataReader<T>(tensor).readAll(data);
                                                  }));
    return tensor;
  }

  const size_t jsonBytes;
  /// What no input has taken yet.
  std::string_view binary;
  Allowance allowance;
  InferRequest request;
};

} // namespace

Result<InferRequest> decodeJsonRequest(std::string body, size_t jsonBytes,
                                       uint64_t maxTensorBytes) {
  size_t size = body.size();
  if (jsonBytes > size)
    return invalidArgument("the request's JSON is said to have ", jsonBytes,
                           " bytes, but its body has ", size);
  body.append(kJsonPadding, ' ');
  std::string_view whole(body.data(), size);
  std::string_view json = withoutByteOrderMark(whole.substr(0, jsonBytes));
  ondemand::parser parser;
  ondemand::document document;
  if (auto error = parser.iterate(json, json.size() + kJsonPadding).get(document))
    return invalidArgument("the request is not valid JSON: ", simdjson::error_message(error));
  try {
    return RequestReader(json.size(), whole.substr(jsonBytes), maxTensorBytes).read(document);
  } catch (const simdjson::simdjson_error &error) {
    const char *place = nullptr;
    bool isKnown = !document.current_location().get(place);
    return invalidArgument("the request is not valid JSON",
                           isKnown ? strCat(" near byte ", place - body.data()) : "", ": ",
                           error.what());
  }
}

} // namespace dtf::serving
