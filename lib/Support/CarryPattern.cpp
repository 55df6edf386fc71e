#include "dtf/Support/CarryPattern.h"

#include <algorithm>

namespace dtf {

Result<CarryPattern> CarryPattern::parse(std::string_view text) {
  std::vector<std::string> sides = strSplit(text, '=');
  if (sides.size() != 2 || sides[0].empty() || sides[1].empty())
    return invalidArgument("expected OUTPUT=INPUT, but got '", text, "'");
  if (std::ranges::count(sides[0], '*') != std::ranges::count(sides[1], '*'))
    return invalidArgument("both sides of '", text, "' need the same number of *");
  return CarryPattern{sides[0], sides[1]};
}

std::optional<std::string> CarryPattern::inputFor(std::string_view name) const {
  std::vector<std::string> wanted = strSplit(output, '*'), written = strSplit(input, '*');
  if (!name.starts_with(wanted.front()))
    return std::nullopt;
  name.remove_prefix(wanted.front().size());
  std::string paired = written.front();
  // Each star takes as little as it can, and the last takes what is left.
  for (size_t i = 1; i < wanted.size(); ++i) {
    size_t at = i + 1 < wanted.size() ? name.find(wanted[i]) : name.rfind(wanted[i]);
    if (at == std::string_view::npos)
      return std::nullopt;
    paired += strCat(name.substr(0, at), written[i]);
    name.remove_prefix(at + wanted[i].size());
  }
  return name.empty() ? std::optional(paired) : std::nullopt;
}

} // namespace dtf
