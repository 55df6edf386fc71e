#include "Inference.h"

#include <absl/strings/escaping.h>

namespace dtf::serving {

std::string inQuotes(std::string_view text) {
  constexpr size_t shown = 80;
  return strCat("'", absl::CHexEscape(std::string(text.substr(0, shown))),
                text.size() > shown ? "...'" : "'");
}

Result<std::string> takeName(std::string_view text, std::string_view what) {
  if (text.size() > kMaxNameBytes)
    return invalidArgument(what, " has ", text.size(), " bytes, and the limit is ", kMaxNameBytes);
  return std::string(text);
}

Status checkRoomInList(size_t count, std::string_view what) {
  return count < kMaxTensors
             ? Status()
             : invalidArgument("the request has more than ", kMaxTensors, " ", what);
}

Status checkSupported(std::string_view tensorParameter) {
  if (tensorParameter == "shared_memory_region" || tensorParameter == "classification")
    return invalidArgument("this server does not take the parameter ", inQuotes(tensorParameter));
  return {};
}

template <typename Target>
static Status setSwitch(Target &target, std::string_view parameter, const Parameter &value) {
  if (!std::holds_alternative<bool>(value))
    return invalidArgument("the parameter ", inQuotes(parameter), " must be true or false");
  target = std::get<bool>(value);
  return {};
}

Status WantedOutput::set(std::string_view parameter, const Parameter &value) {
  return parameter == "binary_data" ? setSwitch(isBinary, parameter, value)
                                    : checkSupported(parameter);
}

Status InferRequest::set(std::string_view parameter, const Parameter &value) {
  const auto *number = std::get_if<uint64_t>(&value);
  if (parameter == "sequence_start")
    return setSwitch(startsSequence, parameter, value);
  if (parameter == "sequence_end")
    return setSwitch(endsSequence, parameter, value);
  if (parameter == "binary_data_output")
    return setSwitch(areOutputsBinary, parameter, value);
  if (parameter == "timeout") {
    if (!number)
      return invalidArgument("the parameter 'timeout' must be a whole number of microseconds");
    timeoutSeconds = static_cast<double>(*number) * 1e-6;
  } else if (parameter == "sequence_id" && number) {
    sequence = *number == 0 ? "" : std::to_string(*number);
  } else if (parameter == "sequence_id") {
    if (!std::holds_alternative<std::string_view>(value))
      return invalidArgument("the parameter 'sequence_id' must be a string or a positive integer");
    DTF_ASSIGN(sequence, takeName(std::get<std::string_view>(value), "the sequence's id"));
  }
  return {};
}

bool InferRequest::wantsBinary(const std::string &output) const {
  auto found = std::ranges::find(outputs, output, &WantedOutput::name);
  return found == outputs.end() ? areOutputsBinary : found->isBinary.value_or(areOutputsBinary);
}

} // namespace dtf::serving
