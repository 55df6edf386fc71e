#include "Forecast.h"

#include "dtf/Dialect/Tensors.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace dtf {

/// The devices that the entry was placed on, with what the options know of them.
static Cluster clusterOf(func::FuncOp entry, const PlacementOptions &options) {
  std::map<TaskId, TaskSpec> tasks;
  for (func::FuncOp partition : partitionsOf(entry)) {
    DeviceName device = deviceOf(partition).getName();
    const TaskSpec *described = options.cluster ? options.cluster->find(device.taskId()) : nullptr;
    TaskSpec &task =
        tasks.try_emplace(device.taskId(), described ? *described : TaskSpec{device.taskId()})
            .first->second;
    if (device.type == "GPU")
      task.gpus = std::max(task.gpus, *device.index + 1);
  }
  Cluster cluster;
  for (const TaskSpec &task : llvm::make_second_range(tasks))
    (void)cluster.addTask(task);
  return cluster;
}

Forecast::Forecast(func::FuncOp entry, func::FuncOp lowered, const PlacementOptions &options)
    : cluster(clusterOf(entry, options)), model(cluster, deviceOf(entry).getName().taskId()),
      shapes(partitionsOf(entry), options.costs),
      knowsSizes(!options.costs.feedShapes.empty() || !options.costs.namedSizes.empty()) {
  SmallVector<func::FuncOp> partitions = partitionsOf(lowered);
  DenseMap<DeviceAttr, planner::DeviceId> ids;
  for (func::FuncOp partition : partitions)
    ids[deviceOf(partition)] = model.idOf(deviceOf(partition).getName());
  auto groupOf = [&](Operation *op) { return ids.lookup(enclosingDeviceOf(op)); };
  LoopTurns turns = countTurns(partitionsOf(entry));
  StepGraph step{partitions, model,   options.costs,
                 turns,      groupOf, isInitializer(partitionsOf(entry))};
  step.build();
  graph = std::move(step.graph);
  if (auto steps = lowered->getAttrOfType<IntegerAttr>(kStepsInFlightAttr)) {
    stepsInFlight = static_cast<int>(steps.getValue().getLimitedValue(1024));
    graph.keepsOrder = true;
  }
  planner::Placement placement(model.machine().size());
  std::iota(placement.begin(), placement.end(), 0);
  prediction = planner::simulate(graph, model.machine(), placement, stepsInFlight);

  for (auto [usage, peak] :
       llvm::zip(prediction.devices,
                 planner::peaksUnderDelays(graph, model.machine(), placement, stepsInFlight)))
    usage.peakBytes = std::max(usage.peakBytes, peak);
  // What merely precedes the work on its device does not stand out.
  for (const planner::Prediction::Leg &leg : prediction.criticalPath)
    if (Operation *op = step.ops[leg.node]; leg.end - leg.start > 1e-3 * prediction.latency)
      critical.insert({enclosingDeviceOf(op), op->getLoc()});
  if (llvm::any_of(cluster.tasks(), [](const TaskSpec &task) { return task.speeds.empty(); }))
    guesses.emplace_back(
        "the speeds are those of typical hardware; dtf-run --calibrate measures yours");
  if (step.isRough)
    guesses.push_back(strCat("an open dimension ",
                             options.costs.feedShapes.empty() ? "" : "that the feeds do not give ",
                             "counts as ", options.costs.openSize,
                             " (--open-size), and a loop of unknown length as one turn"));
  std::set<std::string> names, lengths;
  for (BlockArgument argument : entry.getArguments())
    for (int64_t axis : llvm::seq(typeOf(argument).getRank()))
      if (StringRef name = sizeNameOf(argument, axis); !name.empty())
        names.insert(name.str());
  for (func::FuncOp partition : partitions)
    partition.walk([&](CarriedOp op) { lengths.insert(op.getLength().str()); });
  for (const std::string &length : lengths)
    if (names.insert(length); !length.empty() && !options.costs.namedSizes.contains(length))
      guesses.push_back(strCat("carried state counts at a length of ", LikelyShapes::kCarriedLength,
                               " (--open-size=", length, "=N)"));
  for (const auto &[name, size] : options.costs.namedSizes)
    if (!names.contains(name))
      guesses.push_back(strCat("no size is called '", name, "'",
                               suggestNames(name, {names.begin(), names.end()})));
}

std::string Forecast::headline() const {
  std::string text = "a step takes " + formatSeconds(prediction.latency);
  if (stepsInFlight > 1)
    text += strCat("; with ", stepsInFlight, " in flight, one ends every ",
                   formatSeconds(prediction.period));
  return text;
}

std::string Forecast::describeBytes(ArrayRef<Value> tensors) const {
  double bytes = 0;
  for (Value tensor : tensors)
    bytes +=
        knowsSizes ? shapes.bytesOf(tensor) : static_cast<double>(knownBytesOf(tensor.getType()));
  bool isOpen =
      llvm::any_of(tensors, [](Value tensor) { return !typeOf(tensor).hasStaticShape(); });
  return formatEstimate(bytes) + (isOpen && !knowsSizes ? "+" : "");
}

Forecast::Usage Forecast::usageOf(const DeviceName &name) const {
  planner::DeviceId id = model.idOf(name);
  const planner::Device &device = model.machine().devices[id];
  return {device.name, prediction.devices[id].busySeconds, prediction.devices[id].peakBytes,
          device.memory};
}

std::vector<Forecast::Segment> Forecast::criticalPath() const {
  using Leg = planner::Prediction::Leg;
  auto nameOfDevice = [&](const Leg &leg) {
    return model.machine().devices[graph.nodes[leg.node].group].name;
  };
  std::vector<Segment> segments;
  double time = 0;
  for (ArrayRef<Leg> left = prediction.criticalPath; !left.empty();) {
    const Leg &first = left.front();
    if (first.awaited != planner::kNone) {
      const planner::Value &value = graph.values[first.awaited];
      segments.push_back(
          {first.start - std::exchange(time, first.start),
           strCat("sending ",
                  value.bytes > 0 ? formatEstimate(value.bytes * value.times) : "a token", " of ",
                  planner::keyOfNode(graph.nodes[value.producer].name))});
    }
    ArrayRef<Leg> run = left.take_until(
        [&](const Leg &leg) { return &leg != &first && leg.awaited != planner::kNone; });
    const Leg &longest =
        *std::ranges::max_element(run, {}, [](const Leg &leg) { return leg.end - leg.start; });
    segments.push_back(
        {run.back().end - std::exchange(time, run.back().end),
         strCat("on ", nameOfDevice(first), ", where ",
                planner::keyOfNode(graph.nodes[longest.node].name), " takes the longest, ",
                formatSeconds(longest.end - longest.start))});
    left = left.drop_front(run.size());
  }
  return segments;
}

} // namespace dtf
