#include "Placer.h"

#include "dtf/Dialect/Datasets.h"

#include "AutoPlacer.h"
#include "Complaints.h"
#include "Requests.h"

#include <map>

using namespace mlir;

namespace dtf::placement {
namespace {

/// A device, and how it follows from a request.
struct Choice {
  DeviceAttr device;
  std::string reason;
  /// It does not satisfy the request.
  bool isMove = false;
};

/// What has been found for a group.
struct Decision {
  Request request;
  /// The last member that added to the request.
  size_t pinner = 0;
  bool isCpuOnly = false;
  /// Null if there is no device.
  DeviceAttr device;
  std::string reason;
};

class Placer {
public:
  Placer(ModuleOp module, const PlacementOptions &options, ArrayRef<func::FuncOp> entries)
      : context(module.getContext()), options(options), devices(options.cluster->devices()),
        entries(entries), constraints(entries), shaper(options, module) {}

  LogicalResult run() {
    std::vector<Decision> decisions;
    for (const Group &group : constraints.groups)
      decisions.push_back(decide(group));
    if (failed(complaints.emit()) ||
        (options.objective != Objective::None && failed(plan(decisions))))
      return failure();
    for (auto [group, decision] : llvm::zip(constraints.groups, decisions))
      if (decision.device)
        apply(group, decision);
    return success();
  }

private:
  Unit &unit(size_t index) { return constraints.units[index]; }

  /// Ops and nodes that the run does not need constrain the others, but are never at fault.
  bool isNeeded(const Group &group) {
    return llvm::any_of(group.members,
                        [&](size_t member) { return !unit(member).node.getUnused(); });
  }

  /// Merges the members' requests, and notes in `pinner` the last that added to them.
  std::optional<Request> mergeRequests(const Group &group, size_t &pinner) {
    Request merged;
    SmallVector<size_t, 2> pinners;
    for (size_t member : group.members) {
      DeviceName own = unit(member).follows ? DeviceName() : shaper.ownRequestOf(unit(member).node);
      if (!own.agreesWith(merged.device) && options.allowSoftPlacement)
        own.type = std::nullopt, own.index = std::nullopt;
      if (!own.agreesWith(merged.device)) {
        size_t rival = *llvm::find_if(pinners, [&](size_t other) {
          return other == pinners.back() || !own.agreesWith(shaper.ownRequestOf(unit(other).node));
        });
        if (isNeeded(group))
          reportConflict(rival, member);
        return std::nullopt;
      }
      if (own.covers(merged.device))
        continue;
      merged.device = merged.device.inside(own);
      merged.explain(
          strCat(group.members.size() == 1 ? "it" : unit(member).name(), " asks for ", own,
                 own == deviceOf(unit(member).node).getName() ? "" : " after --remap-device"));
      pinners.push_back(pinner = member);
    }
    return merged;
  }

  void reportConflict(size_t first, size_t second) {
    DeviceName one = shaper.ownRequestOf(unit(first).node);
    DeviceName other = shaper.ownRequestOf(unit(second).node);
    Complaint &complaint =
        complaints.about(strCat("conflict ", one, " ", other), unit(second).node);
    if (!complaint.message.empty())
      return;
    complaint.message =
        strCat(unit(second).name(), " asks for ", other, ", but must share a device with ",
               unit(first).name(), ", which asks for ", one);
    complaint.related = unit(first).node;
    complaint.notes = constraints.explainTie(second, first);
    bool sameTask = one.without({.type = "", .index = 0}).agreesWith(other);
    complaint.notes.push_back(
        strCat("drop one of the requests, or pass ",
               sameTask ? "--allow-soft-placement" : strCat("--remap-device=", other, "=", one)));
  }

  /// Prefers the caller's task, then its job, and within a task its default GPU.
  const DeviceName *bestFor(const DeviceName &request, bool cpuOnly) const {
    auto distanceOf = [&](const DeviceName &device) {
      TaskId task = device.taskId();
      int usual = device.type == "GPU" ? options.cluster->find(task)->defaultGpu : 0;
      return std::tuple(task != *options.caller, task.job != options.caller->job, task,
                        device.type != "GPU", device.index != usual);
    };
    const DeviceName *best = nullptr;
    for (const DeviceName &device : devices)
      if (request.covers(device) && (!cpuOnly || device.type == "CPU") &&
          (!best || distanceOf(device) < distanceOf(*best)))
        best = &device;
    return best;
  }

  /// Soft placement gives up the parts of a request from the last to the first.
  const Choice &choose(const DeviceName &request, StringRef whyCpuOnly) {
    auto [entry, isNew] = choices.try_emplace({request, whyCpuOnly});
    Choice &choice = entry->second;
    if (!isNew)
      return choice;
    DeviceName relaxed = request;
    const DeviceName *device = bestFor(relaxed, !whyCpuOnly.empty());
    for (const DeviceName &part : {DeviceName{.index = 0}, DeviceName{.type = ""},
                                   DeviceName{.replica = 0, .task = 0}, DeviceName{.job = ""}}) {
      if (device || !options.allowSoftPlacement)
        break;
      relaxed = relaxed.without(part);
      device = bestFor(relaxed, !whyCpuOnly.empty());
    }
    choice.isMove = !device || relaxed != request;
    if (choice.isMove)
      choice.reason = bestFor(request, false) ? whyCpuOnly.str() : "there is no such device";
    else if (!request.job || !request.task)
      choice.reason = device->taskId() == *options.caller
                          ? "what is left open goes to the caller's task"
                          : "this is the first task that fits";
    if (device)
      choice.device = DeviceAttr::get(context, *device);
    return choice;
  }

  void reportUnplaceable(const Group &group, size_t pinner, const Request &request,
                         const Choice &choice) {
    for (size_t member : group.members) {
      if (unit(member).node.getUnused())
        continue;
      Complaint &complaint =
          complaints.about(request.device.str() + choice.reason, unit(member).node);
      if (!complaint.message.empty())
        continue;
      complaint.isError = !choice.device;
      complaint.missesGpu = request.device.type == "GPU" && !bestFor(request.device, false);
      if (choice.device) {
        complaint.message = strCat("moved ", unit(member).name(), " from ", request.device, " to ",
                                   choice.device.getText().str(), ": ", choice.reason);
        continue;
      }
      complaint.message =
          strCat("cannot place ", unit(member).name(), " on ", request.device, ": ", choice.reason);
      complaint.notes = constraints.explainTie(member, pinner);
      if (group.members.size() > 1 || shaper.ownRequestOf(unit(member).node) != request.device)
        complaint.notes.push_back(request.reason);
      complaint.notes.push_back("the devices are " + strJoin(devices, ", ", 12));
      complaint.notes.push_back(remedyFor(request.device));
    }
  }

  std::string remedyFor(const DeviceName &request) const {
    DeviceName task = request.without({.type = "", .index = 0});
    if (bestFor(task, true))
      return "pass --allow-soft-placement to move it to a device of the same task";
    DeviceName caller{.job = options.caller->job, .task = options.caller->index};
    return strCat("pass a --cluster that has the task, or move it with --remap-device=", task, "=",
                  caller, ", --clear-devices or --allow-soft-placement");
  }

  Decision decide(const Group &group) {
    size_t pinner = group.members.front();
    std::optional<Request> request = mergeRequests(group, pinner);
    if (!request)
      return {};
    auto nodes =
        llvm::map_to_vector(group.members, [&](size_t member) { return unit(member).node; });
    shaper.complete(*request, nodes);
    StringRef whyCpuOnly;
    for (size_t member : group.members)
      for (Operation *op : unit(member).ops)
        whyCpuOnly = whyCpuOnly.empty() ? whyNotOn("GPU", op) : whyCpuOnly;

    const Choice &choice = choose(request->device, whyCpuOnly);
    if (choice.isMove)
      reportUnplaceable(group, pinner, *request, choice);
    // The planner must not move an iterator, since other entries have to find it.
    for (size_t member : group.members)
      if (choice.device && llvm::any_of(unit(member).ops, isPipelineOp))
        request->device = choice.device.getName();
    return {*request, pinner, !whyCpuOnly.empty(), choice.device,
            choice.isMove ? "soft placement moved it, since " + choice.reason : choice.reason};
  }

  LogicalResult plan(MutableArrayRef<Decision> decisions) {
    // A group without a device is one that the run does not need.
    DeviceName caller = DeviceName::of(*options.caller, "CPU", 0);
    auto latitudes = llvm::map_to_vector<0>(decisions, [&](const Decision &decision) {
      return decision.device
                 ? Latitude{decision.request.device, decision.isCpuOnly, decision.device.getName()}
                 : Latitude{caller, true, caller};
    });
    if (failed(placeAutomatically(entries, constraints, latitudes, options)))
      return failure();
    for (auto [decision, latitude] : llvm::zip(decisions, latitudes)) {
      if (decision.device && !latitude.reason.empty()) {
        decision.device = DeviceAttr::get(context, latitude.device);
        decision.reason = latitude.reason;
      }
    }
    return success();
  }

  void apply(const Group &group, Decision &decision) {
    if (!decision.reason.empty())
      decision.request.explain(decision.reason);
    for (size_t member : group.members) {
      StringRef tie = unit(member).follows ? "it goes with the resource that it uses; "
                      : group.members.size() > 1 && member != decision.pinner
                          ? "it goes with its colocation group; "
                          : "";
      unit(member).node.setBecauseAttr(StringAttr::get(context, tie + decision.request.reason));
      setDevice(unit(member).node, decision.device);
      for (Operation *op : unit(member).ops) {
        setDevice(op, isEverywhere(op) ? DeviceAttr() : decision.device);
        op->removeDiscardableAttr(kGroupAttr);
      }
    }
  }

  MLIRContext *context;
  const PlacementOptions &options;
  const std::vector<DeviceName> devices;
  ArrayRef<func::FuncOp> entries;
  Constraints constraints;
  RequestShaper shaper;
  std::map<std::pair<DeviceName, StringRef>, Choice> choices;
  Complaints complaints;
};

} // namespace

static void resolveRefresh(RefreshOp op) {
  OpBuilder builder(op);
  if (deviceOf(op) == deviceOf(op.getVariable().getDefiningOp())) {
    auto read = ReadOp::create(builder, op.getLoc(), op.getVariable(), op.getAfter());
    setDevice(read, deviceOf(op));
    op->replaceAllUsesWith(read);
  } else {
    op->replaceAllUsesWith(
        ValueRange{op.getSnapshot(), builder.createOrFold<JoinOp>(op.getLoc(), op.getAfter())});
  }
  op.erase();
}

static void resolveTaskIndex(TaskIndexOp op) {
  IRRewriter(op).replaceOpWithNewOp<ConstantOp>(
      op, DenseElementsAttr::get(op.getType(),
                                 int64_t{enclosingDeviceOf(op).getName().taskId().index}));
}

/// State that the entry does not use stays listed once, so that checkpoints lose none of it.
static void dropUnusedNodes(OriginOp origin) {
  DenseSet<StringAttr> listed;
  for (NodeOp node : origin.getOps<NodeOp>())
    if (!node.getUnused())
      listed.insert(node.getSharedAsAttr());
  for (NodeOp node : llvm::make_early_inc_range(origin.getOps<NodeOp>()))
    if (node.getUnused() &&
        !(isSavedState(node) && node.getBecause() && listed.insert(node.getSharedAsAttr()).second))
      node.erase();
}

static LogicalResult checkEntry(func::FuncOp entry) {
  bool takesTokens = llvm::any_of(entry.getArgumentTypes(), llvm::IsaPred<TokenType>);
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(), entry.getResultTypes())) {
    bool isResultToken = isa<TokenType>(type) && !takesTokens;
    // That is a result of unknown rank, which the runtime takes out of its box.
    auto box = dyn_cast<BoxType>(getElementTypeOrSelf(type));
    bool isResultBox = box && !box.getHeld() && !llvm::is_contained(entry.getArgumentTypes(), type);
    if (!isResultToken && !isResultBox &&
        (!isa<RankedTensorType>(type) || toTensorType(type).element == ElementType::None ||
         toTensorType(type).element == ElementType::Nested))
      return emitError(entry.getLoc())
             << "an entry takes ranked tensors, and returns those and tokens, but '"
             << entry.getName() << "' has " << type;
  }
  if (deviceOf(entry))
    return emitError(entry.getLoc()) << "'" << entry.getName()
                                     << "' has a device, as a partition does, but no dtf.caller; "
                                        "to pin its ops, put them in a dtf.scope";
  bool isValid = entry.getBody().hasOneBlock();
  if (!isValid)
    return emitError(entry.getLoc()) << "an entry has one block; use dtf.if and dtf.while";
  forEachScheduledOp(entry.front(), [&](Operation *op) {
    if (isValid && !isa_and_present<DtfDialect>(op->getDialect())) {
      isValid = false;
      emitError(op->getLoc()) << "cannot place '" << op->getName() << "'"
                              << (isa<func::CallOp>(op) ? ", which is recursive or lacks a body"
                                                        : "");
    }
  });
  return success(isValid);
}

static Cluster withGpus(const Cluster &given, int gpus) {
  Cluster cluster;
  for (TaskSpec task : given.tasks()) {
    task.gpus = task.gpus > 0 ? task.gpus : std::max(gpus, task.defaultGpu + 1);
    (void)cluster.addTask(task);
  }
  return cluster;
}

LogicalResult place(ModuleOp module, PlacementOptions options) {
  auto entries = llvm::filter_to_vector(
      entriesOf(module), [](func::FuncOp entry) { return !entry->hasAttr(kCallerAttr); });
  if (entries.empty())
    return success();
  if (!options.cluster) {
    auto written = module->getAttrOfType<ClusterAttr>(kClusterAttr);
    options.cluster = written ? written.getCluster() : Cluster::local();
  }
  if (options.assumedGpus > 0)
    options.cluster = withGpus(*options.cluster, options.assumedGpus);
  TaskId caller = options.caller.value_or(options.cluster->defaultCaller());
  if (Result<TaskId> known = options.cluster->resolve(caller.job, caller.index); !known.ok())
    return emitError(module.getLoc()) << known.status().message();
  options.caller = caller;
  if (llvm::any_of(entries, [](func::FuncOp entry) { return failed(checkEntry(entry)); }) ||
      failed(Placer(module, options, entries).run()))
    return failure();

  module->setAttr(kClusterAttr, ClusterAttr::of(module.getContext(), *options.cluster));
  module->removeAttr(kRulesAttr);
  for (func::FuncOp entry : entries) {
    entry->setAttr(kCallerAttr,
                   DeviceAttr::get(module.getContext(), DeviceName::of(caller, "CPU", 0)));
    entry.walk(resolveRefresh);
    entry.walk(resolveTaskIndex);
    dropUnusedNodes(originOf(entry));
  }
  return success();
}

} // namespace dtf::placement
