#include "dtf/Support/Text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iomanip>
#include <numeric>

namespace dtf {

/// Debian's Abseil has a `string_view` of its own, which the standard one does not convert to.
static absl::string_view forAbseil(std::string_view text) {
  // Abseil splits a null view into no parts, and any other empty one into one.
  return text.empty() ? "" : absl::string_view(text.data(), text.size());
}

std::vector<std::string> strSplit(std::string_view text, char separator) {
  return absl::StrSplit(forAbseil(text), separator);
}

std::string_view strTrim(std::string_view text) {
  absl::string_view trimmed = absl::StripAsciiWhitespace(forAbseil(text));
  return {trimmed.data(), trimmed.size()};
}

std::string toUpper(std::string_view text) { return absl::AsciiStrToUpper(forAbseil(text)); }

bool isSameTensorName(std::string_view left, std::string_view right) {
  for (std::string_view *name : {&left, &right})
    if (name->ends_with(":0"))
      name->remove_suffix(2);
  return left == right;
}

std::optional<int64_t> parseInteger(std::string_view text) {
  int64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return value;
}

/// Edits between two strings, where swapping neighbours counts as one.
static size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), above(b.size() + 1), row(b.size() + 1);
  std::iota(above.begin(), above.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
    std::swap(older, above);
    std::swap(above, row);
  }
  return above[b.size()];
}

std::string suggestNames(std::string_view name, const std::vector<std::string> &candidates) {
  std::string wanted = toUpper(name);
  size_t limit = std::max<size_t>(1, (name.size() + 1) / 3);
  std::vector<std::pair<size_t, std::string>> near;
  for (const std::string &candidate : candidates) {
    std::string upper = toUpper(candidate);
    // People often leave out a name's scope.
    size_t distance = upper.ends_with("/" + wanted) ? 1 : editDistance(wanted, upper);
    if (distance <= limit)
      near.emplace_back(distance, strCat("'", candidate, "'"));
  }
  if (near.empty())
    return "";
  std::ranges::sort(near);
  std::vector<std::string> best;
  for (size_t i = 0; i < std::min<size_t>(3, near.size()); ++i)
    best.push_back(near[i].second);
  return strCat("; did you mean ", strJoin(best, " or "), "?");
}

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return strCat(bytes, " B");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit)
    amount /= 1024;
  return strCat(std::fixed, std::setprecision(1), amount, " ", units[unit]);
}

} // namespace dtf
