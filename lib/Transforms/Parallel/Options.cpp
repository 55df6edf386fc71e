#include "dtf/Transforms/Parallel/Options.h"

namespace dtf::parallel {

static constexpr int64_t kMaxCount = 1024;

static Result<unsigned> parseCount(const std::string &text) {
  std::optional<int64_t> count = parseInteger(text);
  if (!count || *count < 1 || *count > kMaxCount)
    return invalidArgument("expected a number from 1 to ", kMaxCount, ", but got '", text, "'");
  return static_cast<unsigned>(*count);
}

bool Options::has(std::string_view name) { return name == "steps-in-flight"; }

Status Options::set(std::string_view name, const std::string &value) {
  DTF_ASSIGN(stepsInFlight, value == "auto" ? 0U : parseCount(value));
  return {};
}

} // namespace dtf::parallel
