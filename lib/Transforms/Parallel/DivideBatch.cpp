#include "Exchange.h"

#include "dtf/Transforms/Parallel/Passes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace dtf::parallel {

#define GEN_PASS_DEF_DIVIDEBATCHPASS
#include "dtf/Transforms/Parallel/Passes.h.inc"

/// How many products and other divided ops each device has, in that order of weight.
static llvm::MapVector<DeviceAttr, std::pair<int, int>> workByDevice(func::FuncOp entry,
                                                                     const Layouts *layouts) {
  llvm::MapVector<DeviceAttr, std::pair<int, int>> work;
  forEachScheduledOp(entry.front(), [&](Operation *op) {
    if (deviceOf(op) && (!layouts || layouts->divisionOf(op)))
      ++(isa<MatmulOp, ConvOp>(op) ? work[deviceOf(op)].first : work[deviceOf(op)].second);
  });
  return work;
}

/// Moves the work between a sum and its update to the variable, so that each replica's gradient
/// goes straight there.
static void sinkToUsers(func::FuncOp entry, const BatchDivider &divider) {
  for (Operation &op : llvm::reverse(entry.front())) {
    if (divider.replicaOf(&op) != Divider::kWhole || op.use_empty() ||
        deviceOf(&op) != divider.replicas.front() ||
        !(op.hasTrait<Elementwise>() ||
          isa<IdentityOp, ReshapeOp, SqueezeOp, ExpandDimsOp, TransposeOp>(op)))
      continue;
    auto devices = llvm::map_to_vector(
        op.getUsers(), [](Operation *user) { return deviceOf(scheduledFor(user)); });
    if (devices.front() && llvm::all_equal(devices) &&
        isPlain(toTensorType(op.getResult(0).getType()).element))
      setDevice(&op, devices.front());
  }
}

namespace {

class EntryDivider {
public:
  EntryDivider(func::FuncOp entry, const Options &options, const Cluster &cluster)
      : entry(entry), options(options), cluster(cluster),
        caller(entry->getAttrOfType<DeviceAttr>(kCallerAttr).getName().taskId()) {}

  LogicalResult run() {
    FailureOr<Batch> batch = findBatch(entry, options.batchAxes);
    if (failed(batch) || batch->sources.empty())
      return success(succeeded(batch));
    unsigned microBatches = countMicroBatches(*batch);
    unsigned count = options.replicas * microBatches;
    if (count == 1)
      return success();
    if (failed(unifyRows(*batch, count)))
      return failure();

    Layouts layouts;
    for (auto [source, axis] : batch->sources)
      layouts.set(source, Layout::along(axis, batch->rows, count));
    layouts.propagate(entry.front(), [&](Operation *op, const Factor &factor, Layouts::Cause) {
      // A source is cut where it is, unless each piece can be drawn.
      bool isSource = llvm::is_contained(llvm::make_first_range(batch->sources), op->getResult(0));
      return !layouts.crosses(op, factor) && (!isSource || isa<RandomOpInterface>(op));
    });
    FailureOr<DenseSet<Operation *>> own = checkRowMixing(entry, layouts, options.statistics);
    if (failed(own))
      return failure();
    FailureOr<SmallVector<DeviceAttr>> replicas = chooseReplicas(layouts);
    if (failed(replicas))
      return failure();

    BatchDivider divider(entry, layouts, *batch, *replicas, microBatches, std::move(*own));
    divider.run();
    if (!replicas->empty())
      exchangeGradients(divider);
    divider.sort();
    eraseUnneeded(entry);
    if (!replicas->empty())
      sinkToUsers(entry, divider);
    divider.sort();
    if (microBatches > 1 && !entry->hasAttr(kStepsInFlightAttr))
      entry->setAttr(kStepsInFlightAttr, Builder(entry).getI64IntegerAttr(1));
    return success();
  }

private:
  /// A pipeline of S stages idles for S - 1 of its M + S - 1 turns, but small products are slow.
  unsigned countMicroBatches(const Batch &batch) const {
    constexpr unsigned perStage = 2;
    if (options.microBatches != 0U)
      return options.microBatches.value_or(1);
    int64_t stages = llvm::count_if(workByDevice(entry, nullptr),
                                    [](const auto &each) { return each.second.first > 0; });
    if (stages < 2 || !trains(entry))
      return 1;
    auto [source, axis] = batch.sources.front();
    int64_t rows = typeOf(source).isDynamicDim(axis) ? INT32_MAX : typeOf(source).getDimSize(axis);
    return std::clamp<int64_t>(rows / options.replicas, 1, perStage * stages);
  }

  /// Devices of the type that the entry computes on. CPUs of one task share its cores, so other
  /// tasks come first; the GPUs of one task are close together.
  FailureOr<SmallVector<DeviceAttr>> chooseReplicas(const Layouts &layouts) const {
    auto work = workByDevice(entry, &layouts);
    if (options.replicas == 1 || work.empty())
      return SmallVector<DeviceAttr>();
    DeviceName first = llvm::max_element(work, llvm::less_second())->first.getName();
    std::vector<DeviceName> devices = cluster.devices();
    std::erase_if(devices, [&](const DeviceName &device) {
      return device.type != first.type || (device.job != first.job && device.job != "worker");
    });
    std::ranges::stable_sort(devices, {}, [&](const DeviceName &device) {
      return std::tuple(device != first, first.type == "CPU" ? device.index : 0,
                        device.taskId() != first.taskId());
    });
    if (devices.size() < options.replicas)
      return emitError(entry->getLoc())
             << options.replicas << " replicas need as many " << *first.type
             << " devices of workers, but the cluster has " << strJoin(devices, ", ", 4);
    return llvm::map_to_vector(
        ArrayRef(devices).take_front(options.replicas),
        [&](const DeviceName &device) { return DeviceAttr::get(entry->getContext(), device); });
  }

  void exchangeGradients(BatchDivider &divider) {
    // A split variable is one that no replica should hold.
    if (options.exchange == Exchange::ParameterServers || options.splits())
      return;
    Mirrorable mirrorable = Mirrorable::find(entry, divider);
    if (options.exchange == Exchange::Automatic) {
      if (mirrorable.variables.empty())
        return;
      auto [servers, allReduce] =
          predictExchange(cluster, caller, divider.replicas, mirrorable, options.bucketBytes);
      auto inWords = [](double seconds) {
        return std::isinf(seconds) ? "does not fit"
                                   : llvm::formatv("{0:F3} ms", seconds * 1e3).str();
      };
      emitRemark(entry.getLoc()) << "the replicas use "
                                 << (allReduce < servers ? "an all-reduce" : "parameter servers")
                                 << "; predicted for each step: ps " << inWords(servers)
                                 << ", all-reduce " << inWords(allReduce);
      if (servers <= allReduce)
        return;
    }
    mirrorVariables(entry, divider, mirrorable);
    divider.sort();
    reduceAmongReplicas(entry, divider, options.bucketBytes);
  }

  func::FuncOp entry;
  const Options &options;
  const Cluster &cluster;
  TaskId caller;
};

struct DivideBatchPass : impl::DivideBatchPassBase<DivideBatchPass> {
  using Base::Base;

  Status parse() {
    Options &into = parsed.emplace();
    DTF_TRY(into.setAll({{"replicas", replicas},
                         {"micro-batches", microBatches},
                         {"batch-statistics", statistics},
                         {"gradient-exchange", exchange},
                         {"bucket-size", bucketSize}}));
    for (const std::string &each : batchAxes)
      DTF_TRY(into.setAll({{"batch-axis", each}}));
    if (!clusterFile.empty()) {
      DTF_ASSIGN(described, Cluster::read(clusterFile));
    }
    return {};
  }

  /// The devices are those that the module is placed on, and their figures those described.
  Cluster clusterOf(ClusterAttr placed) const {
    Cluster cluster;
    Cluster devices = placed.getCluster();
    for (const TaskSpec &task : devices.tasks()) {
      const TaskSpec *known = described ? described->find(task.id) : nullptr;
      TaskSpec spec = known ? *known : task;
      spec.gpus = task.gpus;
      (void)cluster.addTask(spec);
    }
    return cluster;
  }

  void runInOrder() override {
    if (Status status = parsed ? Status() : parse(); !status.ok()) {
      emitError(UnknownLoc::get(&getContext())) << status.message();
      return signalPassFailure();
    }
    auto placed = getOperation()->getAttrOfType<ClusterAttr>(kClusterAttr);
    for (func::FuncOp entry : entriesOf(getOperation())) {
      if (!placed || !entry->hasAttr(kCallerAttr) || deviceOf(entry)) {
        emitError(entry.getLoc()) << "a batch is divided after dtf-place and before dtf-partition";
        return signalPassFailure();
      }
      try {
        if (failed(EntryDivider(entry, *parsed, clusterOf(placed)).run()))
          return signalPassFailure();
      } catch (const InvalidOp &) {
        return signalPassFailure();
      }
    }
  }

  std::optional<Options> parsed;
  std::optional<Cluster> described;
};

} // namespace

std::unique_ptr<Pass> createDivideBatchPass(Options options, std::optional<Cluster> cluster) {
  auto pass = std::make_unique<DivideBatchPass>();
  pass->parsed = std::move(options);
  pass->described = std::move(cluster);
  return pass;
}

} // namespace dtf::parallel
