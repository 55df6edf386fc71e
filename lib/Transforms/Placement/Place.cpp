#include "Placer.h"
#include "Requests.h"

#include "dtf/Support/CompileOptions.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_AUTOPLACEPASS
#define GEN_PASS_DEF_PLACEPASS
#include "dtf/Transforms/Passes.h.inc"

/// Skips the options whose value is empty.
static Result<PlacementOptions> parseOptions(const std::string &task,
                                             const CompilerOptions &given) {
  OptionFlags flags;
  for (const auto &[name, value] : given)
    if (!value.empty())
      flags.set(name, value);
  CompilerOptions texts;
  DTF_TRY(flags.appendTo(texts));
  PlacementOptions options;
  for (const auto &[name, text] : texts)
    DTF_TRY(options.set(name, text).within(name));
  if (!task.empty()) {
    DTF_ASSIGN(options.caller, TaskId::parse(task).within("task"));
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

  Result<PlacementOptions> parse() const {
    CompilerOptions given{{"cluster", clusterFile},
                          {"allow-soft-placement", allowSoftPlacement ? "true" : "false"},
                          {"clear-devices", clearDevices ? "true" : "false"},
                          {"placement-rules", rulesFile},
                          {"replica-setter", replicaSetter},
                          {"auto-place", autoPlace}};
    for (const std::string &remap : remaps)
      given.emplace_back("remap-device", remap);
    return parseOptions(task, given);
  }

  void runInOrder() override {
    if (failed(placeWith(parsed ? *parsed : parse(), getOperation())))
      signalPassFailure();
  }

  std::optional<PlacementOptions> parsed;
};

struct AutoPlacePass : impl::AutoPlacePassBase<AutoPlacePass> {
  using Base::Base;

  void runInOrder() override {
    CompilerOptions given{{"auto-place", objective},
                          {"cluster", clusterFile},
                          {"open-size", std::to_string(openSize)},
                          {"op-costs", traceFile}};
    if (failed(placeWith(parseOptions(task, given), getOperation())))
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
