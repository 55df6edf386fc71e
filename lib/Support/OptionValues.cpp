#include "dtf/Support/OptionValues.h"

namespace dtf {

Result<bool> parseSwitch(std::string_view text) {
  std::string word = toUpper(text);
  if (word != "TRUE" && word != "1" && word != "FALSE" && word != "0")
    return invalidArgument("expected true or false, but got '", text, "'");
  return word == "TRUE" || word == "1";
}

Result<int64_t> parseIntegerIn(std::string_view text, int64_t least, int64_t most) {
  std::optional<int64_t> value = parseInteger(text);
  if (!value || *value < least || *value > most)
    return invalidArgument("expected an integer from ", least, " to ", most, ", but got '", text,
                           "'");
  return *value;
}

} // namespace dtf
