#ifndef DTF_SUPPORT_TEXT_H
#define DTF_SUPPORT_TEXT_H

#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace dtf {

// Numbers become names and keys, so the locale of a program that embeds dtf must not shape them.

/// Streams all parts into one string.
template <typename... Parts>
std::string strCat(const Parts &...parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  ((out << parts), ...);
  return std::move(out).str();
}

/// Joins the first `limit` items, and says how many were left out.
template <typename Range>
std::string strJoin(const Range &items, std::string_view separator = ", ",
                    size_t limit = std::string::npos) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  size_t count = 0;
  for (const auto &item : items)
    if (count++ < limit)
      out << (count > 1 ? separator : "") << item;
  if (count > limit)
    out << " and " << count - limit << " more";
  return std::move(out).str();
}

std::vector<std::string> strSplit(std::string_view text, char separator);
std::string_view strTrim(std::string_view text);
std::string toUpper(std::string_view text);

/// Whether two names mean one tensor, as `x` and `x:0` do.
bool isSameTensorName(std::string_view left, std::string_view right);

/// Parses all of `text` as a decimal integer.
std::optional<int64_t> parseInteger(std::string_view text);

/// Returns "; did you mean 'a' or 'b'?" for the candidates near `name`, or nothing if none is.
std::string suggestNames(std::string_view name, const std::vector<std::string> &candidates);

/// As in "512 B" or "1.5 MiB".
std::string formatBytes(uint64_t bytes);

} // namespace dtf

#endif // DTF_SUPPORT_TEXT_H
