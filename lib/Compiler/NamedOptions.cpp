#include "NamedOptions.h"

#include "dtf/Support/CompileOptions.h"
#include "dtf/Support/OptionValues.h"

namespace dtf {

static Result<Feed> parseFeed(const std::string &value, bool isOptional) {
  constexpr int64_t maxRank = 254;
  size_t equals = value.rfind('=');
  std::optional<int64_t> rank =
      equals == std::string::npos ? 0 : parseInteger(value.substr(equals + 1));
  if (!rank || *rank < 0 || *rank > maxRank)
    return invalidArgument("expected NAME or NAME=RANK, but got '", value, "'");
  return Feed{value.substr(0, equals),
              equals == std::string::npos ? std::nullopt : std::optional<int>(*rank), isOptional};
}

Status NamedOptions::addCpu(const std::string &value) {
  std::vector<InstructionSet> &sets = options.instructionSets;
  if (!std::exchange(hasChosenCpu, true))
    sets.clear();
  if (value == "none")
    return {};
  DTF_ASSIGN(InstructionSet set, parseInstructionSet(value));
  if (std::ranges::find(sets, set) == sets.end())
    sets.push_back(set);
  return {};
}

Status NamedOptions::addGpuArchitecture(const std::string &value) {
  std::optional<gpu::Architecture> wanted = gpu::architectureOf(value, gpu::kCubinPrefix);
  if (wanted.value_or(0) < gpu::kOldestArchitecture)
    return invalidArgument("expected sm_", gpu::kOldestArchitecture, " or later, but got '", value,
                           "'");
  std::vector<gpu::Architecture> &chosen = options.gpu.architectures;
  if (!std::exchange(hasChosenGpu, true))
    chosen.clear();
  if (std::ranges::find(chosen, *wanted) == chosen.end())
    chosen.push_back(*wanted);
  return {};
}

Status NamedOptions::set(std::string_view name, const std::string &text) {
  CompileOptions &to = options;
#define DTF_COMPILER_OPTION(spelling, value, traits, help, ...)                                    \
  if (name == (spelling))                                                                          \
    return __VA_ARGS__;
#define DTF_PLACEMENT_OPTION(spelling, ...)                                                        \
  if (name == (spelling))                                                                          \
    return to.placement.set(name, text);
#include "dtf/Support/CompileOptions.def"
  return to.parallelism.set(name, text);
}

} // namespace dtf
