#include "Placer.h"
#include "Requests.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_AUTOPLACEPASS
#define GEN_PASS_DEF_PLACEPASS
#include "dtf/Transforms/Passes.h.inc"

Result<ReplicaSetter> parseReplicaSetter(std::string_view text) {
  if (text == "round-robin" || text == "balanced")
    return text == "balanced" ? ReplicaSetter::Balanced : ReplicaSetter::RoundRobin;
  if (text.empty())
    return ReplicaSetter::Off;
  return invalidArgument("expected round-robin or balanced, but got '", text, "'");
}

Result<Objective> parseObjective(std::string_view text) {
  if (text == "latency" || text == "throughput")
    return text == "latency" ? Objective::Latency : Objective::Throughput;
  if (text.empty())
    return Objective::None;
  return invalidArgument("expected latency or throughput, but got '", text, "'");
}

bool isPlanningOption(std::string_view name) {
  return name == "auto-place" || name == "open-size" || name == "feed-shape" ||
         name == "op-costs" || name == "home";
}

Status setPlanningOption(PlacementOptions &options, std::string_view name, std::string_view value) {
  if (name == "auto-place") {
    DTF_ASSIGN(options.objective, parseObjective(value));
  } else if (name == "op-costs") {
    DTF_ASSIGN(options.costs.measured, planner::parseTrace(value));
  } else if (name == "open-size") {
    std::optional<int64_t> size = parseInteger(value);
    if (!size || *size < 1)
      return invalidArgument("expected a size from 1 on, but got '", value, "'");
    options.costs.openSize = *size;
    for (auto &[feed, shape] : options.costs.feedShapes)
      shape.front() = -1;
  } else if (name == "feed-shape") {
    auto [feed, sizes] = StringRef(value).rsplit('=');
    std::vector<int64_t> shape;
    for (StringRef size : llvm::split(sizes, ','))
      if (size.getAsInteger(10, shape.emplace_back()))
        return invalidArgument("expected NAME=SIZE,SIZE,..., but got '", value, "'");
    options.costs.feedShapes[canonicalTensorName(feed)] = shape;
  } else {
    size_t equals = value.rfind('=');
    if (equals == std::string_view::npos)
      return invalidArgument("expected KEY=job:index, but got '", value, "'");
    DTF_ASSIGN(options.homes[std::string(value.substr(0, equals))],
               TaskId::parse(value.substr(equals + 1)));
  }
  return {};
}

Result<std::pair<DeviceName, DeviceName>> parseRemap(std::string_view text) {
  size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return invalidArgument("expected FROM=TO, but got '", text, "'");
  DTF_ASSIGN(DeviceName from, DeviceName::parse(text.substr(0, equals)));
  DTF_ASSIGN(DeviceName to, DeviceName::parse(text.substr(equals + 1)));
  return std::pair(from, to);
}

static Result<PlacementOptions> parsePlacementOptions(const PlacePassOptions &given) {
  PlacementOptions options{.allowSoftPlacement = given.allowSoftPlacement,
                           .clearDevices = given.clearDevices};
  if (!given.clusterFile.empty()) {
    DTF_ASSIGN(options.cluster, Cluster::read(given.clusterFile));
  }
  if (!given.task.empty()) {
    DTF_ASSIGN(options.caller, TaskId::parse(given.task));
  }
  for (const std::string &remap : given.remaps) {
    DTF_ASSIGN(options.remaps.emplace_back(), parseRemap(remap).within("remap-device"));
  }
  if (!given.rulesFile.empty()) {
    DTF_ASSIGN(std::string text, readFile(given.rulesFile));
    DTF_ASSIGN(options.rules, parsePlacementRules(text).within(given.rulesFile));
  }
  DTF_ASSIGN(options.replicaSetter,
             parseReplicaSetter(given.replicaSetter).within("replica-setter"));
  DTF_ASSIGN(options.objective, parseObjective(given.autoPlace).within("auto-place"));
  return options;
}

static Result<PlacementOptions> parsePlacementOptions(const AutoPlacePassOptions &given) {
  DTF_ASSIGN(PlacementOptions options,
             parsePlacementOptions(PlacePassOptions{.clusterFile = given.clusterFile,
                                                    .task = given.task,
                                                    .autoPlace = given.objective}));
  DTF_TRY(
      setPlanningOption(options, "open-size", std::to_string(given.openSize)).within("open-size"));
  if (!given.traceFile.empty()) {
    DTF_ASSIGN(std::string trace, readFile(given.traceFile));
    DTF_ASSIGN(options.costs.measured, planner::parseTrace(trace).within(given.traceFile));
  }
  return options;
}

static LogicalResult placeWith(const Result<PlacementOptions> &options, ModuleOp module) {
  if (!options.ok())
    return emitError(UnknownLoc::get(module.getContext())) << options.status().message();
  return placement::place(module, *options);
}

namespace {

struct PlacePass : impl::PlacePassBase<PlacePass> {
  using Base::Base;

  void runOnOperation() override {
    Result<PlacementOptions> options =
        parsed ? *parsed
               : parsePlacementOptions(PlacePassOptions{clusterFile, task, allowSoftPlacement,
                                                        clearDevices, llvm::to_vector(remaps),
                                                        rulesFile, replicaSetter, autoPlace});
    if (failed(placeWith(options, getOperation())))
      signalPassFailure();
  }

  std::optional<PlacementOptions> parsed;
};

struct AutoPlacePass : impl::AutoPlacePassBase<AutoPlacePass> {
  using Base::Base;

  void runOnOperation() override {
    AutoPlacePassOptions given{objective, clusterFile, task, openSize, traceFile};
    if (failed(placeWith(parsePlacementOptions(given), getOperation())))
      signalPassFailure();
  }
};

struct RewriteRequestsPass : PassWrapper<RewriteRequestsPass, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RewriteRequestsPass)

  void runOnOperation() override {
    if (deviceOf(getOperation()) || getOperation()->hasAttr(kCallerAttr))
      return;
    getOperation().walk([&](Operation *op) {
      if (DeviceAttr written = deviceOf(op)) {
        DeviceName request = placement::rewriteRequest(written.getName(), options);
        setDevice(op, request.isEmpty() ? DeviceAttr() : DeviceAttr::get(&getContext(), request));
      }
    });
  }

  PlacementOptions options;
};

} // namespace

std::unique_ptr<Pass> createRewriteRequestsPass(const PlacementOptions &options) {
  auto pass = std::make_unique<RewriteRequestsPass>();
  pass->options = {.clearDevices = options.clearDevices, .remaps = options.remaps};
  return pass;
}

std::unique_ptr<Pass> createPlacePass(PlacementOptions options) {
  auto pass = std::make_unique<PlacePass>();
  pass->parsed = std::move(options);
  return pass;
}

} // namespace dtf
