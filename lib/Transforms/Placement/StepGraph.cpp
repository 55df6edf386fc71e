#include "dtf/Transforms/StepGraph.h"

#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/PackedWeights.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/MemoryLimit.h"
#include "dtf/Support/Shortcuts.h"
#include "dtf/Support/StoredBytes.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Optimize/ConstantWork.h"

using namespace mlir;

namespace dtf {
namespace {

using planner::GroupId;
using planner::kNone;
using planner::NodeId;
using planner::ValueId;
using Storage = planner::Value::Storage;
/// The graph's values that one of the function's stands for.
using Sources = SmallVector<ValueId, 1>;

/// Of the effects that a token stands for, the latest few say enough of when it comes.
constexpr size_t kMaxSources = 4;

double allocationOf(double bytes) {
  return bytes > 0 && bytes < 0x1p60
             ? static_cast<double>(allocationSize(static_cast<uint64_t>(bytes)))
             : bytes;
}

bool writesVariable(Operation *op) {
  return isa<AssignOp, AssignAddOp, AssignSubOp, AssignRowsOp, UpdateOp, LaunchOp>(op);
}

class Builder {
public:
  explicit Builder(StepGraph &step)
      : step(step), graph(step.graph), shapes(step.functions, step.options) {}

  void run() {
    for (func::FuncOp function : step.functions) {
      isPartition = static_cast<bool>(deviceOf(function));
      constantWork.reset();
      if (!isPartition)
        constantWork.emplace(function.front());
      if (function.getNumArguments() > 0) {
        NodeId feeding = addNode(function, "the feeds", {}, {}, 1);
        for (BlockArgument argument : function.getArguments())
          sources[argument] = {addValue(feeding, argument, Storage::Kept, 1)};
      }
      addBlock(function.front(), 1, {});
      if (Operation *end = function.front().getTerminator();
          !llvm::all_of(end->getOperands(), isToken))
        addNode(function, "the fetches", {},
                sourcesOf(llvm::filter_to_vector(end->getOperands(), std::not_fn(isToken))), 1);
    }
    for (const auto &[variable, use] : uses)
      if (use.isWritten)
        graph.carried.emplace_back(use.last, use.first);
    addPackedCopies();
    applyMeasurements();
  }

private:
  struct Use {
    NodeId first, last;
    bool isWritten = false;
  };

  double bytesOf(Value value) const { return shapes.bytesOf(value); }

  NodeId addNode(Operation *op, std::string name, planner::Work work, Sources inputs,
                 double times) {
    graph.nodes.push_back(
        {std::move(name),
         step.groupOf(op),
         step.model.secondsByKind(work),
         {inputs.begin(), inputs.end()},
         static_cast<float>(std::min(step.model.streamedBytesOf(work) * times, 1e30))});
    for (float &seconds : graph.nodes.back().seconds)
      seconds = static_cast<float>(std::min(seconds * times, 1e30));
    step.ops.push_back(op);
    return static_cast<NodeId>(graph.nodes.size() - 1);
  }

  ValueId addValue(NodeId producer, Value value, Storage storage, double times) {
    if (auto tensor = dyn_cast<RankedTensorType>(value.getType()))
      step.isRough |= !tensor.hasStaticShape();
    double bytes = isResource(value.getType()) ? 0 : bytesOf(value);
    graph.values.push_back({producer, bytes, times, allocationOf(bytes), storage});
    return static_cast<ValueId>(graph.values.size() - 1);
  }

  Sources sourcesOf(ValueRange values) const {
    Sources all;
    for (Value value : values)
      if (auto found = sources.find(value); found != sources.end())
        all.append(found->second);
    llvm::sort(all);
    all.erase(llvm::unique(all), all.end());
    return all;
  }

  void alias(Value value, ValueRange origins) {
    Sources all = sourcesOf(origins);
    sources[value] = Sources(ArrayRef(all).take_back(kMaxSources));
  }

  /// What has no input in a region still waits for its `predicate`.
  void addBlock(Block &block, double times, const Sources &predicate) {
    double arena = 0;
    for (Operation &op : block.without_terminator()) {
      if (auto once = dyn_cast<OnceOp>(op))
        addKeptResults(once);
      else if (isControlFlow(&op))
        addControlFlow(&op, times, predicate);
      else if (!isPartition && isa<JoinOp>(op))
        alias(op.getResult(0), op.getOperands());
      else if (!isa<OriginOp>(op) && !passOverIfFree(&op))
        addOp(&op, times, predicate, arena);
    }
    if (arena > 0)
      graph.residents.push_back({"the arena of small temporaries",
                                 step.groupOf(block.getParentOp()), allocationOf(arena),
                                 /*isPerStep=*/true});
  }

  /// They take memory as constants do, and no time after the first step.
  void addKeptResults(OnceOp once) {
    for (Value result : once.getResults())
      graph.residents.push_back({nameOf(once), step.groupOf(once), allocationOf(bytesOf(result))});
  }

  void addControlFlow(Operation *op, double times, const Sources &outer) {
    auto within = [&](Value predicate) {
      Sources own = sourcesOf(predicate);
      return own.empty() ? outer : own;
    };
    auto yielded = [&](unsigned region, unsigned index) {
      return op->getRegion(region).front().back().getOperand(index);
    };
    if (auto branch = dyn_cast<IfOp>(op)) {
      for (Region &region : op->getRegions())
        addBlock(region.front(), times / 2, within(branch.getPredicate()));
      for (OpResult result : op->getResults())
        alias(result, {yielded(0, result.getResultNumber()), yielded(1, result.getResultNumber())});
      return;
    }
    auto loop = cast<WhileOp>(op);
    double turns = turnsOf(op);
    for (auto [argument, initial] :
         llvm::zip(loop.getConditionRegion().getArguments(), loop.getInitial()))
      alias(argument, initial);
    addBlock(loop.getConditionRegion().front(), times * (turns + 1), outer);
    ValueRange handed = loop.getCondition().getValues();
    for (auto [argument, value] : llvm::zip(loop.getBodyRegion().getArguments(), handed))
      alias(argument, value);
    addBlock(loop.getBodyRegion().front(), times * turns,
             within(loop.getCondition().getPredicate()));
    for (auto [result, value] : llvm::zip(loop.getResults(), handed)) {
      auto argument = dyn_cast<BlockArgument>(value);
      if (argument && argument.getParentRegion() == &loop.getConditionRegion())
        alias(result, yielded(1, argument.getArgNumber()));
      else
        alias(result,
              llvm::to_vector(llvm::concat<Value>(ValueRange(value), loop.getYield().getValues())));
    }
  }

  double turnsOf(Operation *loop) {
    step.isRough |= !step.turns.contains(loop->getLoc());
    return step.turns.lookup_or(loop->getLoc(), 1);
  }

  /// Constants, fills and sizes are made wherever they are used, and so are no nodes.
  bool passOverIfFree(Operation *op) {
    bool isConstant = isa<ConstantOp, WeightsOp, UndefinedOp>(op);
    if (!isConstant) {
      auto isFree = [&](Value operand) { return free.contains(operand); };
      bool isCheap = isa<IdentityOp, CastOp, ReshapeOp>(op) || isIndexing(op) ||
                     (op->hasTrait<Elementwise>() && typeOf(op->getResult(0)).getRank() == 0);
      if (isPartition || !(isa<DimOp>(op) || (isCheap && llvm::all_of(op->getOperands(), isFree))))
        return false;
    }
    auto constant = dyn_cast<ConstantOp>(op);
    bool takesMemory =
        isa<WeightsOp>(op) || (constant && (isPartition || !constant.getValue().isSplat()));
    free[op->getResult(0)] = takesMemory ? op
                             : isConstant || op->getNumOperands() == 0 || isa<DimOp>(op)
                                 ? nullptr
                                 : free.lookup(op->getOperand(0));
    return true;
  }

  void addConstantsOf(Operation *user, GroupId group) {
    for (Value input : inputsOf(user)) {
      Operation *constant = free.lookup(input);
      // Before placement it counts once, since its users will mostly be together.
      if (!constant || !counted.insert(constant).second)
        continue;
      // A large one is not from the pool, which would round it up.
      double bytes = bytesOf(constant->getResult(0));
      graph.residents.push_back(
          {nameOf(constant), group, bytes < kMinParameterBytes ? allocationOf(bytes) : bytes});
    }
  }

  /// A task may keep a packed copy of the weights that no step changes, if they do not come packed.
  void addPackedWeights(Operation *op, GroupId group) {
    if (isa<ReadOp>(op) && packingOf(op->getResult(0)) != PackedFor::Nothing) {
      auto &[bytes, room] = largestPacked[group];
      bytes = std::max(bytes, bytesOf(op->getResult(0)));
      room = deviceFor(op).memory;
    }
    if (!hasSteadyWeights(op))
      return;
    Value weights = op->getOperand(1), result = op->getResult(0);
    double rowBytes = std::max<double>(typeOf(result).getShape().back(), 1) * sizeof(float);
    if (isa<MatmulOp, FusedMatmulOp>(op) &&
        (typeOf(weights).getRank() > 2 ||
         bytesOf(result) > shortcuts::kMostRowsForPackedWeights * rowBytes))
      return;
    const planner::Device &device = deviceFor(op);
    if (device.copies)
      packedCopies.push_back({{"the packed weights of " + nameOf(op), group, bytesOf(weights)},
                              static_cast<uint64_t>(std::min(device.memory, 0x1p63))});
  }

  const planner::Device &deviceFor(Operation *op) const {
    return step.model.machine().devices[step.model.idOf(enclosingDeviceOf(op).getName())];
  }

  /// They come last, since a task makes them only where all else leaves room.
  void addPackedCopies() {
    DenseMap<GroupId, double> held;
    for (const planner::Resident &resident : graph.residents)
      held[resident.group] += resident.bytes;
    for (const auto &[copy, memory] : packedCopies) {
      if (held[copy.group] + copy.bytes >
          static_cast<double>(shortcuts::ceilingForPackedCopies(memory)))
        continue;
      held[copy.group] += copy.bytes;
      graph.residents.push_back(copy);
    }
    for (const auto &[group, largest] : largestPacked)
      if (auto [bytes, room] = largest; held[group] + (2 * bytes) <= room)
        graph.residents.push_back({"a variable while it is packed", group, bytes});
  }

  /// Such an op takes no time, and its result takes the place of its constants. It is still a node,
  /// since on another device than its users it costs a transfer.
  bool runsOnce(Operation *op) const { return constantWork && constantWork->runsOnce(op); }

  static std::string nameOf(Operation *op) { return describe(op->getLoc()); }

  /// Whether the variable that `op` assigns takes over the very tensor that the step has made.
  bool fillsVariable(Operation *op) const {
    return step.initializes && isa<AssignOp>(op) && !free.contains(op->getOperand(1));
  }

  ValueId channel(uint64_t number) {
    auto [entry, isNew] = channels.try_emplace(number, graph.values.size());
    if (isNew)
      graph.values.emplace_back();
    return entry->second;
  }

  void addOp(Operation *op, double times, const Sources &predicate, double &arena) {
    Sources inputs = sourcesOf(inputsOf(op));
    if (auto recv = dyn_cast<RecvOp>(op))
      inputs.insert(inputs.begin(), channel(recv.getChannel()));
    if (llvm::all_of(inputs,
                     [&](ValueId input) { return !predicate.empty() && input < predicate.back(); }))
      inputs.append(predicate);
    // A loop of scalars has become one kernel.
    auto launch = dyn_cast<LaunchOp>(op);
    planner::Work work = runsOnce(op) ? planner::Work() : workOf(op, shapes);
    work.elementOps *=
        launch && launch.getDimSteps().empty() ? step.turns.lookup_or(op->getLoc(), 1) : 1;
    NodeId node = addNode(op, nameOf(op), work, inputs, times);
    GroupId group = graph.nodes[node].group;
    addConstantsOf(op, group);
    if (isPartition)
      addPackedWeights(op, group);

    if (isa<VariableOp, AccumulatorOp>(op) &&
        llvm::none_of(op->getUsers(), [&](Operation *user) { return fillsVariable(user); }) &&
        declared
            .insert({StringAttr::get(op->getContext(), resourceKey(cast<ResourceOpInterface>(op))),
                     group})
            .second)
      graph.residents.push_back({nameOf(op), group, allocationOf(bytesOf(op->getResult(0)))});
    if (isa<CarriedOp>(op))
      graph.residents.push_back(
          {"the state carried by " + nameOf(op), group,
           allocationOf(bytesOf(op->getResult(0)) * (1 + shortcuts::kRoomToGrow))});
    for (Value operand : op->getOperands()) {
      if (isa<VariableType>(operand.getType())) {
        Use &use = uses.try_emplace(operand, Use{node, node}).first->second;
        use.last = node;
        use.isWritten |= writesVariable(op);
      }
    }
    if (auto send = dyn_cast<SendOp>(op)) {
      double bytes = send.getValue() ? bytesOf(send.getValue()) : 0;
      ValueId sent = channel(send.getChannel());
      graph.values[sent] = {node,        bytes, times, allocationOf(bytes), Storage::Borrowed,
                            viewedBy(op)};
    }
    addResults(op, node, times, arena);
  }

  /// The input whose memory the op's result shares.
  ValueId viewedBy(Operation *op) {
    if (auto recv = dyn_cast<RecvOp>(op))
      return channel(recv.getChannel());
    if (op->getNumOperands() == 0 ||
        (aliasingOf(op) != Aliasing::View && !isa<RefreshOp, SendOp>(op)))
      return kNone;
    Sources viewed = sourcesOf(op->getOperand(0));
    return viewed.empty() ? kNone : viewed.back();
  }

  /// Of the inputs that the op's first result may be written over, the one likeliest to be spent.
  ValueId overwrittenBy(Operation *op) const {
    SmallVector<Value> inputs;
    if (auto launch = dyn_cast<LaunchOp>(op))
      for (int64_t index : launch.getOverwrites())
        inputs.push_back(launch.getInputs()[index]);
    else if (op->hasTrait<Elementwise>())
      inputs = op->getOperands();
    llvm::erase_if(inputs,
                   [&](Value input) { return input.getType() != op->getResult(0).getType(); });
    Sources candidates = sourcesOf(inputs);
    llvm::erase_if(candidates,
                   [&](ValueId id) { return graph.values[id].storage == Storage::State; });
    return candidates.empty() ? kNone : candidates.back();
  }

  void addResults(Operation *op, NodeId node, double times, double &arena) {
    if (fillsVariable(op)) {
      // It stays for good, as a view that nothing lets go of.
      Sources value = sourcesOf(op->getOperand(1));
      graph.values.push_back({.producer = node,
                              .storage = Storage::Kept,
                              .views = value.empty() ? kNone : value.back()});
    }
    auto offsets = op->getAttrOfType<DenseI64ArrayAttr>(kArenaOffsetsAttr);
    auto variables =
        static_cast<size_t>(llvm::count_if(op->getOperandTypes(), llvm::IsaPred<VariableType>));
    size_t index = 0;
    for (Value result : op->getResults()) {
      if (isToken(result)) {
        // Until `dtf-simplify-tokens` has run, most tokens of reads repeat what the data says.
        if (!result.use_empty() && (isPartition || !isa<ReadOp, RefreshOp>(op)))
          sources[result] = {addValue(node, result, Storage::Borrowed, times)};
        continue;
      }
      ValueId viewed = viewedBy(op);
      Storage storage = viewed != kNone || willBeFused(result) || runsOnce(op) ? Storage::Borrowed
                                                                               : Storage::Temporary;
      if (index < variables || (viewed != kNone && graph.values[viewed].storage == Storage::State))
        storage = Storage::State;
      if (isa<CarriedOp>(op) || (isa<ExtendOp>(op) && op->getOperand(0).getDefiningOp<CarriedOp>()))
        storage = Storage::Borrowed;
      if (offsets && index < offsets.asArrayRef().size() && offsets[index] >= 0) {
        arena = std::max(arena, static_cast<double>(offsets[index]) + bytesOf(result));
        storage = Storage::Borrowed;
      }
      ValueId value = addValue(node, result, storage, times);
      graph.values[value].views = viewed;
      if (index == 0 && storage == Storage::Temporary)
        graph.values[value].overwrites = overwrittenBy(op);
      sources[result] = {value};
      ++index;
    }
  }

  /// A kernel's time is shared among the nodes that have become it, as the model would.
  void applyMeasurements() {
    const planner::Measurements &measured = step.options.measured;
    if (measured.empty())
      return;
    DenseMap<Operation *, const planner::Measurement *> ofOp;
    DenseMap<const planner::Measurement *, double> modelled;
    for (auto [op, node] : llvm::reverse(llvm::zip(step.ops, graph.nodes))) {
      const planner::Measurement *measurement = nullptr;
      if (auto found = measured.find(planner::keyOfNode(node.name)); found != measured.end())
        measurement = &found->second;
      else if (op->hasTrait<Elementwise>() || isIndexing(op) || isa<ReduceOp>(op))
        for (Operation *user : op->getUsers())
          measurement = measurement ? measurement : ofOp.lookup(user);
      ofOp[op] = measurement;
      if (measurement)
        modelled[measurement] += node.seconds[step.model.kindLike(measurement->device)];
    }
    for (auto [op, node] : llvm::zip(step.ops, graph.nodes))
      if (const planner::Measurement *measurement = ofOp[op];
          measurement && modelled[measurement] > 0)
        for (float &seconds : node.seconds)
          seconds = static_cast<float>(seconds * measurement->seconds / modelled[measurement]);
  }

  StepGraph &step;
  planner::Graph &graph;
  const LikelyShapes shapes;
  bool isPartition = false;
  /// In a partition, that work is in regions already.
  std::optional<optimize::ConstantWork> constantWork;
  DenseMap<Value, Sources> sources;
  /// What every device has for free, with the constant whose memory that takes, if any.
  DenseMap<Value, Operation *> free;
  DenseSet<Operation *> counted;
  DenseSet<std::pair<StringAttr, GroupId>> declared;
  /// With the memory of their devices.
  std::vector<std::pair<planner::Resident, uint64_t>> packedCopies;
  /// The bytes of the largest variable that is packed, and of its device.
  std::map<GroupId, std::pair<double, double>> largestPacked;
  DenseMap<uint64_t, ValueId> channels;
  llvm::MapVector<Value, Use> uses;
};

} // namespace

void StepGraph::build() { Builder(*this).run(); }

func::FuncOp leadingEntryOf(ArrayRef<func::FuncOp> entries) {
  return *std::ranges::max_element(entries, {}, [](func::FuncOp entry) {
    size_t ops = 0;
    entry.walk([&](Operation *) { ++ops; });
    return std::tuple(entry.getName() == "main", !isHelperEntry(entry.getName()), ops);
  });
}

bool isInitializer(ArrayRef<func::FuncOp> functions) {
  DenseSet<Value> variables;
  bool assignsFirst = true;
  for (func::FuncOp function : functions)
    forEachScheduledOp(function.front(), [&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<VariableType>(operand.getType()) && isa<OrderedOpInterface>(op) &&
            !isa<IsInitializedOp>(op) && variables.insert(operand).second)
          assignsFirst &= isa<AssignOp>(op);
    });
  // A step that only stores its one result looks the same, but keeps the last one's meanwhile.
  return assignsFirst &&
         (variables.size() > 1 || isHelperEntry(func::FuncOp(functions.front()).getName()));
}

} // namespace dtf
