#include "Placement/Placer.h"

#include "dtf/Support/Files.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PLACEPASS
#include "dtf/Transforms/Passes.h.inc"

Result<ReplicaSetter> parseReplicaSetter(std::string_view text) {
  if (text == "round-robin" || text == "balanced")
    return text == "balanced" ? ReplicaSetter::Balanced : ReplicaSetter::RoundRobin;
  if (text.empty())
    return ReplicaSetter::Off;
  return invalidArgument("expected round-robin or balanced, but got '", text, "'");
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
  return options;
}

namespace {

struct PlacePass : impl::PlacePassBase<PlacePass> {
  using Base::Base;

  void runOnOperation() override {
    Result<PlacementOptions> options =
        parsed ? *parsed
               : parsePlacementOptions({clusterFile, task, allowSoftPlacement, clearDevices,
                                        llvm::to_vector(remaps), rulesFile, replicaSetter});
    if (!options.ok())
      emitError(UnknownLoc::get(&getContext())) << options.status().message();
    if (!options.ok() || failed(placement::place(getOperation(), *options)))
      signalPassFailure();
  }

  std::optional<PlacementOptions> parsed;
};

} // namespace

std::unique_ptr<Pass> createPlacePass(PlacementOptions options) {
  auto pass = std::make_unique<PlacePass>();
  pass->parsed = std::move(options);
  return pass;
}

} // namespace dtf
