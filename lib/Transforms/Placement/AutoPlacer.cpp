#include "AutoPlacer.h"

#include "dtf/Planner/Planner.h"
#include "dtf/Support/MemoryLimit.h"
#include "dtf/Transforms/StepGraph.h"

#include "llvm/ADT/IntEqClasses.h"

#include <set>

using namespace mlir;

namespace dtf::placement {
namespace {

using planner::DeviceId;
using planner::GroupId;
using Devices = std::vector<DeviceId>;

/// What it does shows which task it is on, or other programs look for it where it always goes.
bool staysWhereItWouldGo(Operation *op) {
  return isa<TaskIndexOp, PrintOp, SaveOp, RestoreOp, MergeSavedOp>(op) ||
         (isa<ResourceOpInterface>(op) && !isa<VariableOp>(op));
}

/// Whether a step works with more than a counter of what the step before has left.
bool feedsOnItself(func::FuncOp entry) {
  bool feeds = false;
  entry.walk([&](VariableOp variable) {
    feeds |=
        variable.getType().getHeld().getRank() > 0 &&
        llvm::any_of(variable->getUsers(), llvm::IsaPred<ReadOp>) &&
        llvm::any_of(variable->getUsers(),
                     llvm::IsaPred<AssignOp, AssignAddOp, AssignSubOp, AssignRowsOp, UpdateOp>);
  });
  return feeds;
}

class AutoPlacer {
public:
  AutoPlacer(const Constraints &constraints, MutableArrayRef<Latitude> latitudes,
             const PlacementOptions &options)
      : constraints(constraints), latitudes(latitudes), options(options),
        model(*options.cluster, *options.caller), reasons(latitudes.size()) {
    for (auto [index, group] : llvm::enumerate(constraints.groups)) {
      for (size_t member : group.members)
        for (Operation *op : constraints.units[member].ops)
          groupOfOp[op] = static_cast<GroupId>(index);
      setOfGroup.push_back(choicesOf(index));
    }
  }

  LogicalResult place(func::FuncOp entry) {
    llvm::IntEqClasses ties = tieGroups(entry);
    // The planner's first group is the caller.
    std::vector<int32_t> groups{intern({model.machine().caller})};
    DenseMap<unsigned, GroupId> planned;
    auto plannedAs = [&](unsigned group) {
      auto [known, isNew] = planned.try_emplace(ties.findLeader(group), groups.size());
      if (isNew)
        groups.push_back(setOfGroup[known->first]);
      return known->second;
    };
    auto groupOf = [&](Operation *op) { return op == entry ? 0 : plannedAs(groupOfOp.at(op)); };
    LoopTurns turns = countTurns(entry);
    StepGraph step{entry, model, options.costs, turns, groupOf, isInitializer(entry)};
    step.build();
    addIdleState(entry, step.graph, plannedAs);
    step.graph.groups = groups;
    step.graph.deviceSets = sets;
    // Steps overlap here only if they carry no more than counters and results.
    step.graph.carried.clear();

    int stepsInFlight = stepsInFlightOf(entry, step);
    step.graph.keepsOrder = stepsInFlight != 1;

    planner::Plan plan = planWithHeadroom(step.graph, stepsInFlight);
    if (planner::overflowOf(plan.prediction, model.machine()) > 0)
      return reportOverflow(entry, planner::explainOverflow(step.graph, model.machine(), plan));
    for (size_t group = 0; group < latitudes.size(); ++group)
      if (auto found = planned.find(ties.findLeader(group)); found != planned.end())
        settle(group, plan.placement[found->second]);
    followUsers(entry);
    return success();
  }

private:
  int32_t intern(const Devices &devices) {
    auto [entry, isNew] = setNumbers.try_emplace(devices, sets.size());
    if (isNew)
      sets.push_back(devices);
    return entry->second;
  }

  int32_t devicesFor(const DeviceName &request, bool isCpuOnly) {
    auto [entry, isNew] = setsByRequest.try_emplace({request, isCpuOnly});
    if (isNew) {
      std::set<DeviceId> fitting;
      for (const DeviceName &device : options.cluster->devices())
        if (request.covers(device) && (!isCpuOnly || device.type == "CPU"))
          fitting.insert(model.idOf(device));
      entry->second = intern({fitting.begin(), fitting.end()});
    }
    return entry->second;
  }

  int32_t choicesOf(size_t group) {
    const Latitude &latitude = latitudes[group];
    DeviceName request = latitude.request;
    for (size_t member : constraints.groups[group].members) {
      const Unit &unit = constraints.units[member];
      NodeOp node = unit.node;
      if (llvm::any_of(unit.ops, staysWhereItWouldGo) ||
          !latitude.request.covers(latitude.device) ||
          (node.getResource() &&
           !isa_and_present<VariableType>(node.getDeclares().value_or(Type()))))
        return intern({model.idOf(latitude.device)});
      auto home = options.homes.find(node.getSharedAs().value_or("").str());
      if (home == options.homes.end() || (request.job && request.task))
        continue;
      DeviceName there{.job = home->second.job, .task = home->second.index};
      if (request.agreesWith(there) &&
          !sets[devicesFor(request.inside(there), latitude.isCpuOnly)].empty()) {
        request = request.inside(there);
        reasons[group] = strCat("'", home->first, "' has its home on ", home->second.key());
      }
    }
    int32_t set = devicesFor(request, latitude.isCpuOnly);
    if (sets[set].empty())
      return intern({model.idOf(latitude.device)});
    if (sets[set].size() > 1 && reasons[group].empty())
      reasons[group] = strCat("the planner chose it, for ",
                              options.objective == Objective::Latency ? "latency" : "throughput");
    return set;
  }

  /// Ties what the planner must not part, though the program would allow it.
  llvm::IntEqClasses tieGroups(func::FuncOp entry) {
    llvm::IntEqClasses ties(latitudes.size());
    auto tie = [&](Operation *one, Operation *other) {
      unsigned first = ties.findLeader(groupOfOp.at(one)),
               second = ties.findLeader(groupOfOp.at(other));
      Devices common;
      std::ranges::set_intersection(sets[setOfGroup[first]], sets[setOfGroup[second]],
                                    std::back_inserter(common));
      if (first != second && !common.empty())
        setOfGroup[ties.join(first, second)] = intern(common);
    };
    auto usualDeviceOf = [&](Operation *op) { return latitudes[groupOfOp.at(op)].device; };
    std::map<DeviceName, Operation *> arrayUsers;
    DenseMap<std::pair<Operation *, int32_t>, Operation *> loopMembers;
    std::vector<int32_t> ownSets = setOfGroup;
    bool initializes = isInitializer(entry);
    forEachScheduledOp(entry.front(), [&](Operation *op) {
      if (!groupOfOp.contains(op) || isEverywhere(op))
        return;
      // What it sees depends on whether it is beside its variable.
      if (auto refresh = dyn_cast<RefreshOp>(op))
        if (Operation *variable = refresh.getVariable().getDefiningOp();
            usualDeviceOf(op) == usualDeviceOf(variable))
          tie(op, variable);
      // A first value is made beside its variable, so that no other task ever holds it.
      if (initializes && op->getNumResults() > 0 && op->getResult(0).hasOneUse() &&
          !isToken(op->getResult(0)))
        if (Operation *user = *op->getResult(0).user_begin();
            groupOfOp.contains(user) && !isEverywhere(user))
          tie(op, user);
      // Carried state may grow far beyond what the plan expects, so it never travels.
      for (Value operand : op->getOperands())
        if (Operation *source = operand.getDefiningOp();
            isa_and_present<CarriedOp, ExtendOp>(source) && !isa<DimOp>(op))
          tie(op, source);
      // An array's handle means something only in the task that made it.
      if (op->hasTrait<ArrayAccess>())
        tie(op, arrayUsers.try_emplace(usualDeviceOf(op), op).first->second);
      // The graph does not show that each turn waits for the one before, so a loop moves as one.
      Operation *loop = nullptr;
      for (Operation *outer = op; (outer = outer->getParentOfType<WhileOp>());)
        loop = outer;
      if (loop && !isa<ResourceOpInterface>(op) && llvm::none_of(op->getOperandTypes(), isResource))
        tie(op, loopMembers.try_emplace({loop, ownSets[groupOfOp.at(op)]}, op).first->second);
    });
    return ties;
  }

  /// Variables that the entry does not use take memory too, and need their homes now.
  void addIdleState(func::FuncOp entry, planner::Graph &graph,
                    function_ref<GroupId(unsigned)> plannedAs) {
    DenseSet<StringAttr> seen;
    entry.walk(
        [&](VariableOp op) { seen.insert(StringAttr::get(op.getContext(), resourceKey(op))); });
    for (auto [index, group] : llvm::enumerate(constraints.groups)) {
      for (size_t member : group.members) {
        NodeOp node = constraints.units[member].node;
        if (isa_and_present<VariableType>(node.getDeclares().value_or(Type())) &&
            node.getSharedAs() && seen.insert(node.getSharedAsAttr()).second)
          graph.residents.push_back(
              {strCat("'", node.getSharedAs()->str(), "'"), plannedAs(index),
               static_cast<double>(allocationSize(node.getResource().value_or(0)))});
      }
    }
  }

  /// Lowering changes the temporaries a little, and initializing a variable takes its size twice.
  /// So a plan leaves room for both, as far as there is any.
  planner::Plan planWithHeadroom(const planner::Graph &graph, int stepsInFlight) const {
    constexpr double share = 0.9;
    double largest = 0;
    for (const planner::Resident &resident : graph.residents)
      largest = std::max(largest, resident.bytes);
    std::optional<planner::Plan> fitting;
    for (auto [part, spare] : {std::pair(share, largest), {share, 0}, {1, 0}}) {
      planner::Machine tighter = model.machine();
      for (planner::Device &device : tighter.devices)
        device.memory = std::max(part * device.memory - spare, device.memory / 2);
      planner::Plan plan = planner::plan(graph, tighter, stepsInFlight);
      if (planner::overflowOf(plan.prediction, tighter) == 0)
        return plan;
      if (!fitting || planner::overflowOf(plan.prediction, model.machine()) <
                          planner::overflowOf(fitting->prediction, model.machine()))
        fitting = std::move(plan);
      if (spare == 0 && planner::overflowOf(fitting->prediction, model.machine()) == 0)
        break;
    }
    return *fitting;
  }

  int stepsInFlightOf(func::FuncOp entry, const StepGraph &step) const {
    if (options.objective == Objective::Latency || step.initializes)
      return 1;
    if (options.hasMicroBatches)
      return planner::kUnboundedSteps;
    if (feedsOnItself(entry))
      return 1;
    int stages = 0;
    for (const TaskSpec &task : options.cluster->tasks())
      stages += std::max(task.gpus, 1);
    return options.stepsInFlight > 0 ? options.stepsInFlight : stages + 1;
  }

  static LogicalResult reportOverflow(func::FuncOp entry, ArrayRef<std::string> lines) {
    InFlightDiagnostic error = emitError(entry.getLoc())
                               << "for '" << entry.getName() << "', the planner " << lines.front();
    for (const std::string &line : lines.drop_front())
      error.attachNote() << line;
    entry.walk([&](Operation *op) {
      if (!isa<SaveOp, RestoreOp>(op))
        return WalkResult::advance();
      error.attachNote(op->getLoc())
          << "this holds all its tensors at once; --restore and --logdir move a few MiB at a time";
      return WalkResult::interrupt();
    });
    return error << "; raise the tasks' memory, or add tasks";
  }

  void settle(size_t group, DeviceId device) {
    Latitude &latitude = latitudes[group];
    if (device != model.idOf(latitude.device)) {
      latitude.device = model.nameOf(device);
      latitude.device.index = latitude.request.index.value_or(*latitude.device.index);
    }
    latitude.reason = reasons[group];
    setOfGroup[group] = intern({device});
  }

  /// What costs nothing was no part of the graph. It goes where it is first used.
  void followUsers(func::FuncOp entry) {
    SmallVector<Operation *> ops;
    forEachScheduledOp(entry.front(), [&](Operation *op) { ops.push_back(op); });
    for (Operation *op : llvm::reverse(ops)) {
      auto group = groupOfOp.find(op);
      for (Operation *user : op->getUsers()) {
        auto other =
            groupOfOp.find(isa<UpdateOp>(user->getParentOp()) ? user->getParentOp() : user);
        if (group == groupOfOp.end() || other == groupOfOp.end())
          continue;
        if (DeviceId device = model.idOf(latitudes[other->second].device);
            llvm::binary_search(sets[setOfGroup[group->second]], device))
          settle(group->second, device);
      }
    }
  }

  const Constraints &constraints;
  MutableArrayRef<Latitude> latitudes;
  const PlacementOptions &options;
  planner::CostModel model;
  DenseMap<Operation *, GroupId> groupOfOp;
  /// For each group: which of `sets` it may choose from, and what to say of its choice.
  std::vector<int32_t> setOfGroup;
  std::vector<std::string> reasons;
  std::vector<Devices> sets;
  std::map<Devices, int32_t> setNumbers;
  std::map<std::pair<DeviceName, bool>, int32_t> setsByRequest;
};

} // namespace

LogicalResult placeAutomatically(ArrayRef<func::FuncOp> entries, const Constraints &constraints,
                                 MutableArrayRef<Latitude> latitudes,
                                 const PlacementOptions &options) {
  AutoPlacer placer(constraints, latitudes, options);
  func::FuncOp leading = leadingEntryOf(entries);
  return success(succeeded(placer.place(leading)) && llvm::all_of(entries, [&](func::FuncOp entry) {
                   return entry == leading || succeeded(placer.place(entry));
                 }));
}

} // namespace dtf::placement
