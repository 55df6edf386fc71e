#include "dtf/Support/CompileOptions.h"
#include "dtf/Support/OptionValues.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Transforms/Placement.h"

#include "llvm/ADT/StringExtras.h"

namespace dtf {

static Result<std::pair<DeviceName, DeviceName>> parseRemap(std::string_view text) {
  size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return invalidArgument("expected FROM=TO, but got '", text, "'");
  DTF_ASSIGN(DeviceName from, DeviceName::parse(text.substr(0, equals)));
  DTF_ASSIGN(DeviceName to, DeviceName::parse(text.substr(equals + 1)));
  return std::pair(from, to);
}

static Status setOpenSize(CostOptions &costs, std::string_view text) {
  size_t equals = text.rfind('=');
  bool isNamed = equals != std::string_view::npos;
  std::optional<int64_t> size = parseInteger(text.substr(isNamed ? equals + 1 : 0));
  if (!size || *size < (isNamed ? 0 : 1))
    return invalidArgument("expected a size from 1 on, but got '", text, "'");
  if (isNamed) {
    costs.namedSizes[std::string(text.substr(0, equals))] = *size;
    return {};
  }
  costs.openSize = *size;
  for (auto &[feed, shape] : costs.feedShapes)
    if (!shape.empty())
      shape.front() = -1;
  return {};
}

static Status addFeedShape(CostOptions &costs, std::string_view text) {
  auto [feed, sizes] = llvm::StringRef(text).rsplit('=');
  std::vector<int64_t> shape;
  for (llvm::StringRef size : llvm::split(sizes, ','))
    if (size.getAsInteger(10, shape.emplace_back()))
      return invalidArgument("expected NAME=SIZE,SIZE,..., but got '", text, "'");
  costs.feedShapes[canonicalTensorName(feed)] = shape;
  return {};
}

static Status addHome(PlacementOptions &options, std::string_view text) {
  size_t equals = text.rfind('=');
  if (equals == std::string_view::npos)
    return invalidArgument("expected KEY=job:index, but got '", text, "'");
  DTF_ASSIGN(options.homes[std::string(text.substr(0, equals))],
             TaskId::parse(text.substr(equals + 1)));
  return {};
}

Status PlacementOptions::set(std::string_view name, const std::string &text) {
  PlacementOptions &to = *this;
#define DTF_PLACEMENT_OPTION(spelling, value, traits, help, ...)                                   \
  if (name == (spelling))                                                                          \
    return __VA_ARGS__;
#include "dtf/Support/CompileOptions.def"
  return noSuchOption(name);
}

} // namespace dtf
