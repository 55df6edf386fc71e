// Tries a tensor-parallel split over more and more tasks, and keeps what the planner predicts to be
// fastest. The plan without one, which may be a pipeline, is the first candidate.

#include "../Placement/Placer.h"
#include "LayerDivider.h"

#include "dtf/Dialect/Expr.h"
#include "dtf/Planner/Simulator.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Parallel/Passes.h"
#include "dtf/Transforms/StepGraph.h"

#include <numeric>

using namespace mlir;

namespace dtf::parallel {

#define GEN_PASS_DEF_SPLITLAYERSPASS
#include "dtf/Transforms/Parallel/Passes.h.inc"

namespace {

using planner::DeviceId, planner::formatSeconds;

/// A model with less has steps that are shorter than one message.
constexpr double kLeastWeightBytes = 1 << 20;
/// What the layers may take of a task's memory. The rest is for other weights and for temporaries.
constexpr double kUsableShare = 0.7;
/// The predictions are rough, so more tasks have to promise this much less time.
constexpr double kLeastGain = 0.05;

class LayerSplitter {
public:
  LayerSplitter(ModuleOp module, func::FuncOp entry, const PlacementOptions &options)
      : module(module), entry(entry), options(options), model(*options.cluster, *options.caller) {}

  /// `wanted` is a number of tasks, or zero for the best.
  LogicalResult run(unsigned wanted) {
    survey();
    if (wanted > devices.size())
      return emitError(entry.getLoc()) << "cannot split the layers over " << wanted
                                       << " tasks, since the cluster has " << devices.size();
    if (wanted > 0 && weightBytes == 0)
      emitRemark(entry.getLoc()) << "no layer is split, since no product has constant weights";
    if (wanted > 0)
      split(entry, wanted, /*skipsSmall=*/false);
    else if (devices.size() > 1 && weightBytes >= kLeastWeightBytes)
      splitIfFaster();
    return success();
  }

private:
  /// Orders the devices by how fast they would do all the layers.
  void survey() {
    LikelyShapes shapes(entry, options.costs);
    for (const Layer &layer : findLayers(entry.front())) {
      weightBytes += layer.weightBytes;
      for (Operation *op : llvm::make_first_range(layer.ops))
        works.push_back(workOf(op, shapes));
    }
    const planner::Machine &machine = model.machine();
    bool usesGpus = !llvm::all_of(machine.devices, std::mem_fn(&planner::Device::copies));
    for (DeviceId id : llvm::seq(machine.size()))
      if (machine.devices[id].copies != usesGpus)
        devices.push_back(id);
    // The caller has the feeds, and a task far from it costs every layer a wait.
    auto rankOf = [&](DeviceId id) {
      constexpr double exchanges = 20;
      return secondsOf(works, id) +
             (exchanges * machine.link(machine.caller, id).secondsFor(1 << 12));
    };
    llvm::stable_sort(devices, [&](DeviceId a, DeviceId b) { return rankOf(a) < rankOf(b); });
  }

  double secondsOf(ArrayRef<planner::Work> some, DeviceId device) const {
    double seconds = 1e-12;
    for (const planner::Work &work : some)
      seconds += model.secondsFor(work, device);
    return seconds;
  }

  /// They follow the speeds. What a task has no room for goes to the others.
  SmallVector<Share> sharesAmong(unsigned count) const {
    SmallVector<Share> shares;
    SmallVector<double> rates, caps;
    for (DeviceId id : ArrayRef(devices).take_front(count)) {
      shares.push_back({DeviceAttr::get(entry->getContext(), model.nameOf(id)), 0});
      rates.push_back(1 / secondsOf(works, id));
      caps.push_back(kUsableShare * model.machine().devices[id].memory / weightBytes);
    }
    double left = 1;
    while (llvm::sum_of(rates) > 0 && left > 1e-9) {
      double perRate = left / llvm::sum_of(rates);
      for (auto [share, rate, cap] : llvm::zip(shares, rates, caps)) {
        double more = std::min(perRate * rate, cap - share.fraction);
        rate = more < perRate * rate ? 0 : rate;
        share.fraction += more;
        left -= more;
      }
    }
    return shares;
  }

  /// What sharing a layer saves, and what it takes to exchange its results.
  std::pair<double, double> balanceOf(const Layer &layer, ArrayRef<Share> shares,
                                      const LikelyShapes &shapes) const {
    auto own = llvm::map_to_vector(layer.ops,
                                   [&](const auto &each) { return workOf(each.first, shapes); });
    double bytes = 0;
    for (Value result : layer.results)
      bytes += shapes.bytesOf(result);
    std::vector<planner::Machine::Transfer> round;
    for (DeviceId from : ArrayRef(devices).take_front(shares.size()))
      for (DeviceId to : ArrayRef(devices).take_front(shares.size()))
        round.push_back({from, to, bytes});
    return {secondsOf(own, devices.front()) * (1 - shares.front().fraction),
            model.machine().secondsFor(round)};
  }

  struct Outcome {
    size_t numLayers = 0;
    /// Of all layers, whether they are split or not.
    double savedSeconds = 0, exchangeSeconds = 0;
  };

  Outcome split(func::FuncOp function, unsigned count, bool skipsSmall) const {
    separatePackedProducts(function.front());
    SmallVector<Share> shares = sharesAmong(count);
    std::vector<Layer> layers = findLayers(function.front());
    LikelyShapes shapes(function, options.costs);
    Outcome outcome;
    std::erase_if(layers, [&](const Layer &layer) {
      auto [saved, exchange] = balanceOf(layer, shares, shapes);
      outcome.savedSeconds += saved;
      outcome.exchangeSeconds += exchange;
      return skipsSmall && saved < exchange;
    });
    outcome.numLayers = layers.size();
    divideLayers(function, layers, shares);
    return outcome;
  }

  /// Places a copy of the module. It is infinite if that does not fit.
  double predict(ModuleOp copy) const {
    ScopedDiagnosticHandler silence(copy.getContext(), [](Diagnostic &) {});
    if (failed(placement::place(copy, options)))
      return HUGE_VAL;
    auto placed = copy.lookupSymbol<func::FuncOp>(func::FuncOp(entry).getName());
    auto groupOf = [&](Operation *op) {
      return deviceOf(op) ? model.idOf(deviceOf(op).getName()) : model.machine().caller;
    };
    LoopTurns turns = countTurns(placed);
    StepGraph step{placed, model, options.costs, turns, groupOf};
    step.build();
    planner::Placement own(model.machine().size());
    std::iota(own.begin(), own.end(), 0);
    return planner::simulate(step.graph, model.machine(), own).latency;
  }

  void splitIfFaster() {
    double whole = predict(*OwningOpRef<ModuleOp>(module.clone())), best = whole;
    unsigned chosen = 1, all = devices.size();
    std::string rejection;
    for (unsigned count = 2; count <= all;
         count = count == all ? all + 1 : std::min(count + std::max(count / 2, 1U), all)) {
      OwningOpRef<ModuleOp> copy(module.clone());
      Outcome outcome =
          split(copy->lookupSymbol<func::FuncOp>(entry.getName()), count, /*skipsSmall=*/true);
      double seconds = outcome.numLayers > 0 ? predict(*copy) : HUGE_VAL;
      if (seconds < best * (1 - kLeastGain)) {
        std::tie(best, chosen, rejection) = std::tuple(seconds, count, "");
        continue;
      }
      // Without room on so few tasks, more may still be faster.
      bool lacksRoom = outcome.numLayers > 0 && seconds == HUGE_VAL;
      rejection = lacksRoom ? strCat("over ", count, " tasks, the pieces do not fit their memory")
                            : strCat("over ", count, " tasks, sharing all layers would save ",
                                     formatSeconds(outcome.savedSeconds),
                                     " of work, and their sums would take ",
                                     formatSeconds(outcome.exchangeSeconds), " on the links");
      if (!lacksRoom)
        break;
    }
    if (best == HUGE_VAL)
      return;
    InFlightDiagnostic remark = emitRemark(entry.getLoc());
    if (chosen == 1) {
      remark << "no layer is split, and a step should take " << formatSeconds(whole) << ": "
             << rejection;
      return;
    }
    size_t numLayers = split(entry, chosen, /*skipsSmall=*/true).numLayers;
    remark << numLayers << (numLayers == 1 ? " layer is" : " layers are") << " split over "
           << chosen << " tasks, so a step should take " << formatSeconds(best)
           << (whole < HUGE_VAL ? " and not " + formatSeconds(whole) : "")
           << (rejection.empty() ? "" : "; " + rejection);
  }

  ModuleOp module;
  func::FuncOp entry;
  const PlacementOptions &options;
  const planner::CostModel model;
  /// Those that could take a share, the best first.
  SmallVector<DeviceId> devices;
  /// Of all layers.
  std::vector<planner::Work> works;
  double weightBytes = 0;
};

bool asksForDevices(func::FuncOp entry) {
  return entry->hasAttr(kCallerAttr) ||
         entry.walk([](Operation *op) { return WalkResult(success(!deviceOf(op))); })
             .wasInterrupted();
}

struct SplitLayersPass : impl::SplitLayersPassBase<SplitLayersPass> {
  using Base::Base;

  void runInOrder() override {
    try {
      if (failed(splitAll(getOperation(), given)))
        signalPassFailure();
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }

  LogicalResult splitAll(ModuleOp module, PlacementOptions options) {
    if (!clusterFile.empty()) {
      Result<Cluster> read = Cluster::read(clusterFile);
      if (!read.ok())
        return emitError(UnknownLoc::get(&getContext())) << read.status().message();
      options.cluster = *read;
    }
    if (auto written = module->getAttrOfType<ClusterAttr>(kClusterAttr); !options.cluster)
      options.cluster = written ? written.getCluster() : Cluster::local();
    options.caller = options.caller.value_or(options.cluster->defaultCaller());
    options.objective = Objective::Latency;
    // The placer reports a caller that is not there.
    if (tasks == 1 || !options.cluster->find(*options.caller))
      return success();
    bool hasRules = options.deviceFunction || !options.rules.empty() || module->hasAttr(kRulesAttr);
    for (func::FuncOp entry : entriesOf(module)) {
      // What the user has placed is not for the planner to divide.
      bool isFree = tasks > 0 ? !entry->hasAttr(kCallerAttr) : !hasRules && !asksForDevices(entry);
      if (isFree && !isHelperEntry(entry.getName()) &&
          failed(LayerSplitter(module, entry, options).run(tasks)))
        return failure();
    }
    return success();
  }

  PlacementOptions given;
};

} // namespace

std::unique_ptr<Pass> createSplitLayersPass(unsigned tasks, PlacementOptions placement) {
  auto pass = std::make_unique<SplitLayersPass>(SplitLayersPassOptions{tasks});
  pass->given = std::move(placement);
  return pass;
}

} // namespace dtf::parallel
