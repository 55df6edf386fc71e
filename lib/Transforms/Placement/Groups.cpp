#include "Groups.h"

#include "dtf/Dialect/Datasets.h"
#include "dtf/Dialect/Gpu/Roles.h"

#include <deque>

using namespace mlir;

namespace dtf::placement {

StringRef whyNotOn(StringRef deviceType, Operation *op) {
  if (deviceType == "CPU")
    return "";
  if (isa<MeetingOp>(op))
    return "replicas meet only on CPUs";
  if (isPipelineOp(op))
    return "input pipelines run only on CPUs";
  if (isa<SummaryOp>(op))
    return "only CPUs make summaries";
  if (isa<QueueOp, TableOp, AccumulatorOp>(op))
    return "queues, tables and accumulators live only on CPUs";
  if (isa<RecordReaderOp, StagingAreaOp>(op))
    return "readers and staging areas live only on CPUs";
  auto holdsStrings = [](Type type) {
    auto variable = dyn_cast<VariableType>(type);
    return isa<StringType>(getElementTypeOrSelf(variable ? variable.getHeld() : type));
  };
  if (llvm::any_of(op->getOperandTypes(), holdsStrings) ||
      llvm::any_of(op->getResultTypes(), holdsStrings))
    return "strings live only on CPUs";
  if (isa<PrintOp>(op))
    return "only CPUs print";
  if (gpu::roleOf(op) != gpu::Role::None)
    return "";
  return isa<MatmulOp, ConvOp, ConvTransposeOp, ConvFilterOp>(op)
             ? "only CPUs multiply matrices of integers"
             : "it has no GPU kernel";
}

Constraints::Constraints(ArrayRef<func::FuncOp> entries) {
  for (func::FuncOp entry : entries)
    addEntry(entry);
  std::vector<size_t> numbers(units.size());
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (leaderOf(unit) == unit) {
      numbers[unit] = groups.size();
      groups.emplace_back();
    }
    groups[numbers[leaderOf(unit)]].members.push_back(unit);
  }
}

size_t Constraints::addUnit(NodeOp node) {
  leaders.push_back(units.size());
  units.push_back({node, {}, node.getFollows().has_value()});
  return units.size() - 1;
}

size_t Constraints::leaderOf(size_t unit) {
  while (leaders[unit] != unit)
    unit = leaders[unit] = leaders[leaders[unit]];
  return unit;
}

void Constraints::tie(size_t from, size_t to, Tie tie, StringAttr label) {
  size_t first = leaderOf(from);
  size_t second = leaderOf(to);
  if (first == second)
    return;
  leaders[std::max(first, second)] = std::min(first, second);
  links.push_back({from, to, tie, label});
}

void Constraints::addEntry(func::FuncOp entry) {
  size_t firstUnit = units.size();
  OriginOp origin = originOf(entry);
  DenseMap<StringAttr, size_t> byName;
  for (NodeOp node : origin.getOps<NodeOp>())
    byName[node.getNodeNameAttr()] = addUnit(node);

  bool isImported = llvm::any_of(origin.getOps<NodeOp>(), isImportedNode);
  DenseMap<Value, size_t> variables;
  DenseMap<StringAttr, size_t> carriers;
  forEachScheduledOp(entry.front(), [&](Operation *op) {
    auto named = byName.find(groupOf(op));
    bool hasNode = named != byName.end() && !deviceOf(op);
    // In an imported graph the constants have their nodes, or were made by the importer.
    bool isListed = isa<ConstantOp>(op) && !isImported;
    if (isControlFlow(op) || (isEverywhere(op) && !isListed && !deviceOf(op) && !groupOf(op)))
      return;
    size_t unit = hasNode ? named->second : addUnit(describeAsNode(origin, op, nodeNameFor(op)));
    units[unit].ops.push_back(op);
    if (isa<ResourceOpInterface>(op) || isPipelineOp(op))
      variables[op->getResult(0)] = unit;
    if (StringAttr key =
            isa<CarriedOp, CarryOp>(op) ? op->getAttrOfType<StringAttr>("key") : nullptr)
      tie(unit, carriers.try_emplace(key, unit).first->second, Tie::SharesState, key);
    // A stage goes where its iterator is.
    if (isPipelineOp(op) && isa<DatasetType>(op->getResult(0).getType()))
      units[unit].follows = true;
    for (Value operand : hasFunctions(op) ? inputsOf(op) : SmallVector<Value>(op->getOperands())) {
      auto variable = variables.find(operand);
      if (variable == variables.end() || variable->second == unit || isa<RefreshOp>(op))
        continue;
      units[unit].follows = true;
      tie(unit, variable->second, Tie::Uses);
    }
  });

  for (size_t unit = firstUnit; unit < units.size(); ++unit) {
    NodeOp node = units[unit].node;
    if (auto resource = byName.find(node.getFollowsAttr()); resource != byName.end())
      tie(unit, resource->second, Tie::Uses);
    if (StringAttr key = node.getSharedAsAttr())
      tie(unit, byKey.try_emplace(key, unit).first->second, Tie::SharesState, key);
    if (!node.getColocated())
      continue;
    for (auto name : node.getColocatedAttr().getAsRange<StringAttr>()) {
      if (auto other = byName.find(name); other != byName.end())
        tie(unit, other->second, Tie::Colocated);
      else
        tie(unit, byLabel.try_emplace(name, unit).first->second, Tie::Colocated, name);
    }
  }
}

std::vector<std::string> Constraints::explainTie(size_t from, size_t to) {
  DenseMap<size_t, SmallVector<const Link *>> touching;
  for (const Link &link : links)
    if (leaderOf(link.from) == leaderOf(from))
      for (size_t end : {link.from, link.to})
        touching[end].push_back(&link);
  // Searching from the far end leaves each unit pointing the way there.
  DenseMap<size_t, const Link *> onward{{to, nullptr}};
  for (std::deque<size_t> queue{to}; !queue.empty(); queue.pop_front())
    for (const Link *link : touching[queue.front()])
      if (size_t other = link->from + link->to - queue.front();
          onward.try_emplace(other, link).second)
        queue.push_back(other);

  std::vector<std::string> sentences;
  for (size_t unit = from; const Link *link = onward[unit]; unit = link->from + link->to - unit) {
    std::string first = units[link->from].name();
    std::string second = units[link->to].name();
    if (link->tie == Tie::Uses)
      sentences.push_back(first + " uses the resource " + second);
    else if (link->tie == Tie::SharesState)
      sentences.push_back(first + " and " + second + " both name the resource '" +
                          link->label.str() + "'");
    else if (link->label)
      sentences.push_back(first + " and " + second + " are in the group '" + link->label.str() +
                          "'");
    else
      sentences.push_back(first + " is colocated with " + second);
  }
  return sentences;
}

} // namespace dtf::placement
