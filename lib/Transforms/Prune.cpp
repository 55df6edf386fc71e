#include "Liveness.h"

#include "dtf/Dialect/Datasets.h"
#include "dtf/Support/TensorNames.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PRUNEPASS
#include "dtf/Transforms/Passes.h.inc"

/// Lists, as unused nodes, the variables and the groups of `function`. Every entry of a module then
/// gives a variable the same home, whichever of them is compiled.
static void recordConstraints(func::FuncOp function, OriginOp origin) {
  if (auto own = function.getOps<OriginOp>(); !own.empty()) {
    OpBuilder builder = OpBuilder::atBlockEnd(origin.getBody());
    for (NodeOp node : (*own.begin()).getOps<NodeOp>())
      if (node.getResource())
        cast<NodeOp>(builder.clone(*node)).setUnused(true);
    return;
  }
  DenseMap<Value, Attribute> names;
  forEachScheduledOp(function.front(), [&](Operation *op) {
    auto variables = llvm::filter_to_vector(operandsAndCapturedResourcesOf(op),
                                            [&](Value x) { return names.contains(x); });
    if (!isa<ResourceOpInterface>(op) && !groupOf(op) && variables.size() < 2)
      return;
    StringRef name = nameIn(op->getLoc());
    NodeOp node = describeAsNode(origin, op,
                                 strCat("@", function.getName().str(), "/",
                                        name.empty() ? std::to_string(names.size()) : name.str()));
    node.setUnused(true);
    if (isa<ResourceOpInterface>(op))
      names[op->getResult(0)] = node.getNodeNameAttr();
    if (variables.empty())
      return;
    auto colocated = llvm::map_to_vector(variables, [&](Value x) { return names[x]; });
    node.setFollowsAttr(cast<StringAttr>(colocated.front()));
    if (groupOf(op))
      colocated.push_back(groupOf(op));
    node.setColocatedAttr(ArrayAttr::get(op->getContext(), colocated));
  });
}

static DenseSet<StringAttr> groupsIn(func::FuncOp function) {
  DenseSet<StringAttr> groups;
  forEachScheduledOp(function.front(), [&](Operation *op) { groups.insert(groupOf(op)); });
  return groups;
}

static void sweep(func::FuncOp function, bool keepsEffects) {
  Liveness liveness;
  for (Value result : function.front().getTerminator()->getOperands())
    liveness.need(result);
  forEachScheduledOp(function.front(), [&](Operation *op) {
    if (isa<CarryOp>(op) || (keepsEffects && !isControlFlow(op) && !wouldOpBeTriviallyDead(op)))
      liveness.need(op);
  });
  liveness.propagate();
  liveness.sweep(function.front());
}

namespace {

struct PrunePass : impl::PrunePassBase<PrunePass> {
  using Base::Base;

  void runInOrder() override {
    ModuleOp module = getOperation();
    if (!entry.empty() && failed(keepOneEntry(module)))
      return signalPassFailure();
    bool selects = !fetches.empty() || !targets.empty();
    for (func::FuncOp function : selects ? entriesOf(module) : SmallVector<func::FuncOp>())
      if (failed(select(function)))
        return signalPassFailure();
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal())
        sweep(function, /*keepsEffects=*/true);
  }

  LogicalResult keepOneEntry(ModuleOp module) {
    SmallVector<func::FuncOp> entries = entriesOf(module);
    auto *kept = llvm::find_if(entries, [&](func::FuncOp each) { return each.getName() == entry; });
    if (kept == entries.end())
      return emitError(module.getLoc())
             << "there is no entry '" << entry << "'; the entries are "
             << strJoin(llvm::map_to_vector(
                    entries, [](func::FuncOp each) { return each.getName().str(); }));
    if (!(*kept)->hasAttr(kCallerAttr) && kept->getOps<OriginOp>().empty()) {
      OpBuilder detached(&getContext());
      auto origin = OriginOp::create(detached, detached.getUnknownLoc());
      origin.getRegion().emplaceBlock();
      for (func::FuncOp function : entries)
        recordConstraints(function, origin);
      kept->front().push_front(origin);
    }
    // Entries that were partitioned by hand may share partitions.
    SetVector<func::FuncOp> dropped;
    for (func::FuncOp function : entries)
      dropped.insert_range(partitionsOf(function));
    dropped.set_subtract(partitionsOf(*kept));
    for (func::FuncOp partition : dropped)
      partition.erase();
    return success();
  }

  static LogicalResult reportMissing(func::FuncOp function, const std::string &name,
                                     bool isTarget) {
    std::vector<std::string> names;
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      if (isTarget || !isa<TokenType>(type))
        names.push_back(resultName(function, index));
    std::string hint = suggestNames(name, names);
    return emitError(function.getLoc())
           << "entry '" << function.getName() << "' has no " << (isTarget ? "target" : "fetch")
           << " '" << name << "'"
           << (hint.empty() && !names.empty() ? "; it has " + strJoin(names, ", ", 8) : hint);
  }

  LogicalResult selectResults(func::FuncOp function) {
    Operation *end = function.front().getTerminator();
    OpBuilder builder(end);
    SmallVector<Value> results;
    SmallVector<Attribute> attributes;
    llvm::StringMap<Value> tensors, all;
    for (auto [index, result] : llvm::enumerate(end->getOperands())) {
      std::string name = canonicalTensorName(resultName(function, index));
      all.try_emplace(name, result);
      if (!isToken(result))
        tensors.try_emplace(name, result);
    }
    for (auto [position, name] :
         llvm::enumerate(llvm::concat<const std::string>(*fetches, *targets))) {
      bool isTarget = position >= fetches.size();
      Value result = (isTarget ? all : tensors).lookup(canonicalTensorName(name));
      if (!result)
        return reportMissing(function, name, isTarget);
      if (isTarget && !isToken(result)) {
        auto await = AwaitOp::create(builder, result.getLoc(), result);
        if (!deviceOf(function))
          setDevice(await, function->getAttrOfType<DeviceAttr>(kCallerAttr));
        result = await;
      }
      results.push_back(result);
      attributes.push_back(
          builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name))));
    }
    end->setOperands(results);
    function.setType(
        builder.getFunctionType(function.getArgumentTypes(), ValueRange(results).getTypes()));
    function.setAllResultAttrs(attributes);
    return success();
  }

  LogicalResult select(func::FuncOp function) {
    if (failed(selectResults(function)))
      return failure();
    DenseSet<StringAttr> before = groupsIn(function);
    // A partition cannot tell what the others need of it.
    sweep(function, /*keepsEffects=*/static_cast<bool>(deviceOf(function)));
    DenseSet<StringAttr> after = groupsIn(function);
    for (OriginOp origin : function.getOps<OriginOp>())
      for (NodeOp node : origin.getOps<NodeOp>())
        if (before.contains(node.getNodeNameAttr()) && !after.contains(node.getNodeNameAttr()))
          node.setUnused(true);

    BitVector unneeded;
    TensorNames kept(*feeds);
    Builder builder(function);
    SmallVector<DictionaryAttr> attributes;
    for (BlockArgument argument : function.getArguments()) {
      std::string name = feedName(function, argument.getArgNumber());
      NamedAttrList own(function.getArgAttrDict(argument.getArgNumber()));
      own.set(kNameAttr, builder.getStringAttr(name));
      attributes.push_back(own.getDictionary(&getContext()));
      unneeded.push_back(argument.use_empty() && !kept.find(name));
    }
    function.setAllArgAttrs(attributes);
    return function.eraseArguments(unneeded);
  }
};

} // namespace
} // namespace dtf
