#include "dtf-c/Compiler.h"

#include "dtf/Compiler/Compiler.h"
#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/CInterface.h"
#include "dtf/Support/Flags.h"

#include <map>

using namespace dtf;

struct dtf_compilation {
  CompileOptions options;
  bool hasChosenCpu = false, hasChosenGpu = false;
  std::string weightsFile;
  std::function<const char *(const dtf_node *)> place;
  std::function<void(const dtf_diagnostic *)> hear;
  std::map<std::string, std::string, std::less<>> outputs;
  std::string error;
};

static Status setFeed(ImportRequest &request, const std::string &value) {
  constexpr int64_t maxRank = 254;
  size_t equals = value.rfind('=');
  std::optional<int64_t> rank =
      equals == std::string::npos ? 0 : parseInteger(value.substr(equals + 1));
  if (!rank || *rank < 0 || *rank > maxRank)
    return invalidArgument("expected NAME or NAME=RANK, but got '", value, "'");
  request.feeds.push_back({value.substr(0, equals),
                           equals == std::string::npos ? std::nullopt : std::optional<int>(*rank)});
  return {};
}

static Status setCpu(dtf_compilation &compilation, const std::string &value) {
  std::vector<InstructionSet> &sets = compilation.options.instructionSets;
  if (!std::exchange(compilation.hasChosenCpu, true))
    sets.clear();
  if (value == "none")
    return {};
  DTF_ASSIGN(InstructionSet set, parseInstructionSet(value));
  if (std::ranges::find(sets, set) == sets.end())
    sets.push_back(set);
  return {};
}

static Status setGpu(dtf_compilation &compilation, const std::string &name,
                     const std::string &value) {
  CompileOptions &options = compilation.options;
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
  if (!std::exchange(compilation.hasChosenGpu, true))
    chosen.clear();
  if (std::ranges::find(chosen, *wanted) == chosen.end())
    chosen.push_back(*wanted);
  return {};
}

static Status set(dtf_compilation &compilation, const std::string &name, const std::string &value) {
  CompileOptions &options = compilation.options;
  PlacementOptions &placement = options.placement;
  const std::map<std::string, bool *> switches = {
      {"one-run", &options.isForOneRun},
      {"with-init", &options.withInit},
      {"supervised", &options.request.isSupervised},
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
    (name == "initializer" ? options.initializer : compilation.weightsFile) = value;
  } else if (name == "feed") {
    return setFeed(options.request, value);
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
    return setCpu(compilation, value);
  } else if (name == "gpus" || name == "gpu-arch" || name == "cuda-home") {
    return setGpu(compilation, name, value);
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

static int finish(dtf_compilation &compilation, const std::function<Status()> &work) {
  compilation.outputs.clear();
  return runForC(compilation.error, work);
}

/// As `finish`, for work on a program.
static int report(dtf_compilation &compilation, const void *program, size_t size, const char *path,
                  const std::function<Status(const Source &)> &work) {
  using Severity = SourceDiagnostic::Severity;
  // They are passed on afterwards, and so on the caller's thread.
  std::vector<SourceDiagnostic> all;
  int code = finish(compilation, [&] {
    return work({{static_cast<const char *>(program), size},
                 path,
                 [&](const SourceDiagnostic &said) { all.push_back(said); }});
  });
  if (!compilation.hear)
    return code;
  if (code != DTF_OK &&
      std::ranges::count(all, Severity::Error, &SourceDiagnostic::severity) == 0) {
    std::string message = compilation.error, place = strCat(path, ": error: ");
    all.push_back(
        {Severity::Error, message.substr(message.starts_with(place) ? place.size() : 0), "", path});
  }
  for (const SourceDiagnostic &each : all) {
    dtf_diagnostic said{each.message.c_str(),
                        each.node.c_str(),
                        each.file.c_str(),
                        static_cast<int32_t>(each.line),
                        static_cast<int32_t>(each.column),
                        static_cast<int32_t>(each.severity)};
    compilation.hear(&said);
  }
  return code;
}

static Result<Compilation> compileAndPlace(dtf_compilation &compilation, const Source &source) {
  CompileOptions options = compilation.options;
  Status refusal;
  if (compilation.place)
    options.placement.deviceFunction = [&](const NodeToPlace &node) {
      std::string name(node.name), kind(node.kind), request = node.request.str();
      dtf_node shown{name.c_str(), kind.c_str(), request.c_str(), node.isResource};
      const char *answer = compilation.place(&shown);
      Result<DeviceName> device = DeviceName::parse(answer ? answer : "");
      if (refusal.ok())
        refusal =
            device.status().within(source.path, ": error: the callback's device for '", name, "'");
      return device.ok() ? *device : DeviceName();
    };
  Result<Compilation> compiled = compile(source, options);
  DTF_TRY(refusal);
  return compiled;
}

int dtf_compiler_api_major() { return DTF_COMPILER_API_MAJOR; }
int dtf_compiler_api_minor() { return DTF_COMPILER_API_MINOR; }
// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char *dtf_compiler_version() { return version().data(); }

dtf_compilation *dtf_compilation_create() { return createForC<dtf_compilation>(); }

void dtf_compilation_destroy(dtf_compilation *compilation) { delete compilation; }
const char *dtf_compilation_error(const dtf_compilation *compilation) {
  return compilation->error.c_str();
}

void dtf_compilation_on_place(dtf_compilation *compilation,
                              const char *(*callback)(void *, const dtf_node *), void *user) {
  compilation->place = nullptr;
  if (callback)
    compilation->place = std::bind_front(callback, user);
}

void dtf_compilation_on_diagnostic(dtf_compilation *compilation,
                                   void (*callback)(void *, const dtf_diagnostic *), void *user) {
  compilation->hear = nullptr;
  if (callback)
    compilation->hear = std::bind_front(callback, user);
}

int dtf_compilation_set(dtf_compilation *compilation, const char *option, const char *value) {
  return finish(*compilation, [&] { return set(*compilation, option, value).within(option); });
}

int dtf_compile(dtf_compilation *compilation, const void *program, size_t size, const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    const CompileOptions &options = compilation->options;
    DTF_ASSIGN(Compilation compiled, compileAndPlace(*compilation, source));
    DTF_ASSIGN(compilation->outputs["bundle"], encodeBundle(compiled.bundle));
    if (options.explains)
      compilation->outputs["explanation"] = std::move(compiled.explanation);
    if (options.drawsPlan)
      compilation->outputs["plan"] = std::move(compiled.plan);
    return {};
  });
}

int dtf_translate(dtf_compilation *compilation, const void *program, size_t size,
                  const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    DTF_ASSIGN(Translation translation,
               translate(source, compilation->options.request, compilation->weightsFile));
    compilation->outputs["mlir"] = std::move(translation.text);
    if (!translation.weights.empty())
      compilation->outputs["weights"] = std::move(translation.weights);
    return {};
  });
}

int dtf_inspect(dtf_compilation *compilation, const void *program, size_t size, const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    DTF_ASSIGN(compilation->outputs["report"], inspect(source));
    return {};
  });
}

const char *dtf_compilation_output(const dtf_compilation *compilation, const char *name,
                                   size_t *size) {
  auto found = compilation->outputs.find(name);
  if (found == compilation->outputs.end())
    return nullptr;
  if (size)
    *size = found->second.size();
  return found->second.c_str();
}
