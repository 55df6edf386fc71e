// From the text of a flag or an option to its field.

#ifndef DTF_SUPPORT_OPTIONVALUES_H
#define DTF_SUPPORT_OPTIONVALUES_H

#include "dtf/Support/Status.h"

#include <algorithm>

namespace dtf {

/// Takes `true` and `false` in any case, and `1` and `0`.
Result<bool> parseSwitch(std::string_view text);
Result<int64_t> parseIntegerIn(std::string_view text, int64_t least, int64_t most);

/// `words` are in the order of the enumerators. An empty one is accepted, but is not offered.
template <typename Enum>
Result<Enum> parseChoice(std::string_view text, std::vector<std::string_view> words) {
  if (auto found = std::ranges::find(words, text); found != words.end())
    return static_cast<Enum>(found - words.begin());
  std::erase(words, "");
  std::string_view last = words.back();
  words.pop_back();
  return invalidArgument("expected ", strJoin(words), " or ", last, ", but got '", text, "'");
}

// These leave their target alone if the value is a failure.

template <typename Target, typename T>
Status store(Target &target, const Result<T> &value) {
  if (value.ok())
    target = *value;
  return value.status();
}

template <typename T>
Status append(std::vector<T> &list, const Result<T> &value) {
  if (value.ok())
    list.push_back(*value);
  return value.status();
}

inline Status store(std::string &target, const std::string &text) {
  target = text;
  return {};
}

inline Status append(std::vector<std::string> &list, const std::string &text) {
  list.push_back(text);
  return {};
}

} // namespace dtf

#endif // DTF_SUPPORT_OPTIONVALUES_H
