#include "NamedOptions.h"

#include <map>

namespace dtf {

static Status setFeed(ImportRequest &request, const std::string &value, bool isOptional) {
  constexpr int64_t maxRank = 254;
  size_t equals = value.rfind('=');
  std::optional<int64_t> rank =
      equals == std::string::npos ? 0 : parseInteger(value.substr(equals + 1));
  if (!rank || *rank < 0 || *rank > maxRank)
    return invalidArgument("expected NAME or NAME=RANK, but got '", value, "'");
  request.feeds.push_back({value.substr(0, equals),
                           equals == std::string::npos ? std::nullopt : std::optional<int>(*rank),
                           isOptional});
  return {};
}

Status NamedOptions::setCpu(const std::string &value) {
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

Status NamedOptions::setGpu(const std::string &name, const std::string &value) {
  if (name == "cuda-home") {
    options.gpu.toolkit = value;
    return {};
  }
  if (name == "gpus") {
    std::optional<int64_t> count = parseInteger(value);
    if (!count || *count < 0 || *count > 1024)
      return invalidArgument("expected a number of GPUs, but got '", value, "'");
    options.placement.assumedGpus = static_cast<int>(*count);
    return {};
  }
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

Status NamedOptions::set(const std::string &name, const std::string &value) {
  PlacementOptions &placement = options.placement;
  const std::map<std::string, bool *> switches = {
      {"one-run", &options.isForOneRun},
      {"with-init", &options.withInit},
      {"supervised", &options.request.isSupervised},
      {"extensible", &options.request.isExtensible},
      {"tf32", &options.gpu.allowsTf32},
      {"cubins", &options.gpu.makesCubins},
      {"explain", &options.explains},
      {"plan", &options.drawsPlan},
      {"clear-devices", &placement.clearDevices},
      {"allow-soft-placement", &placement.allowSoftPlacement}};
  const std::map<std::string, std::vector<std::string> *> lists = {
      {"fetch", &options.request.fetches},
      {"target", &options.request.targets},
      {"explain-node", &options.explainedNodes}};
  if (auto found = switches.find(name); found != switches.end()) {
    if (value != "true" && value != "false")
      return invalidArgument("expected true or false, but got '", value, "'");
    *found->second = value == "true";
  } else if (auto list = lists.find(name); list != lists.end()) {
    list->second->push_back(value);
  } else if (name == "entry") {
    options.entry = options.request.signature = value;
  } else if (name == "initializer" || name == "weights-file") {
    (name == "initializer" ? options.initializer : weightsFile) = value;
  } else if (name == "feed" || name == "optional-feed") {
    return setFeed(options.request, value, name != "feed");
  } else if (name == "sync-replicas") {
    std::optional<int64_t> count = parseInteger(value);
    if (!count || *count < 0 || *count > INT32_MAX)
      return invalidArgument("expected a number of replicas, but got '", value, "'");
    options.syncReplicas = static_cast<unsigned>(*count);
  } else if (parallel::Options::has(name)) {
    return options.parallelism.set(name, value);
  } else if (isPlanningOption(name)) {
    return setPlanningOption(placement, name, value);
  } else if (name == "cpu") {
    return setCpu(value);
  } else if (name == "gpus" || name == "gpu-arch" || name == "cuda-home") {
    return setGpu(name, value);
  } else if (name == "cluster") {
    DTF_ASSIGN(placement.cluster, Cluster::parse(value));
  } else if (name == "task") {
    DTF_ASSIGN(TaskId task, TaskId::parse(value));
    options.callers.push_back(task);
  } else if (name == "remap-device") {
    DTF_ASSIGN(auto remap, parseRemap(value));
    placement.remaps.push_back(remap);
  } else if (name == "placement-rules") {
    DTF_ASSIGN(placement.rules, parsePlacementRules(value));
  } else if (name == "replica-setter") {
    DTF_ASSIGN(placement.replicaSetter, parseReplicaSetter(value));
  } else {
    return invalidArgument("there is no such option");
  }
  return {};
}

} // namespace dtf
