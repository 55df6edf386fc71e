#include "Requests.h"

using namespace mlir;

namespace dtf {

namespace placement {

RequestShaper::RequestShaper(const PlacementOptions &options, ModuleOp module)
    : options(options), parameterServers(options.cluster->tasksOf("ps")),
      loads(parameterServers.size()) {
  std::vector<PlacementRule> all = options.rules;
  if (auto written = module->getAttrOfType<ArrayAttr>(kRulesAttr))
    for (auto rule : written.getAsRange<RuleAttr>())
      all.push_back({rule.getKind() ? rule.getKind().str() : "*",
                     rule.getName() ? rule.getName().str() : "*", rule.getDevice().getName()});
  for (const PlacementRule &source : all) {
    // A pattern points into its text, which must not move. An invalid one matches only "".
    Rule &rule = rules.emplace_back(Rule{source});
    for (auto [pattern, text] :
         {std::pair(&rule.kind, &rule.source.kind), {&rule.name, &rule.source.name}})
      *pattern =
          expectedToOptional(llvm::GlobPattern::create(*text, PlacementRule::kMaxAlternatives))
              .value_or(*pattern);
  }
}

DeviceName rewriteRequest(const DeviceName &written, const PlacementOptions &options) {
  if (options.clearDevices)
    return {};
  auto remap =
      llvm::find_if(options.remaps, [&](const auto &each) { return each.first.covers(written); });
  return remap == options.remaps.end() ? written
                                       : remap->second.inside(written.without(remap->first));
}

DeviceName RequestShaper::ownRequestOf(NodeOp node) {
  DeviceAttr written = deviceOf(node);
  if (!written)
    return {};
  auto [entry, isNew] = rewritten.try_emplace(written);
  if (isNew)
    entry->second = rewriteRequest(written.getName(), options);
  return entry->second;
}

/// Fills the open parts of `request` from `offer`, and says whether any were. A task or an index
/// means nothing under another job or type, so it is not taken then.
static bool fill(DeviceName &request, DeviceName offer) {
  if (request.job && offer.job && request.job != offer.job)
    offer.replica = offer.task = std::nullopt;
  if (request.type && offer.type && request.type != offer.type)
    offer.index = std::nullopt;
  DeviceName filled = request.inside(offer);
  return std::exchange(request, filled) != filled;
}

/// Pruning lists what all entries declare as `@entry/value`. A user knows a resource by its own
/// name.
static StringRef nameForUser(NodeOp node) {
  StringRef name = node.getNodeName();
  if (!name.starts_with("@"))
    return name;
  return node.getSharedAs().value_or(name.split('/').second);
}

const RequestShaper::Rule *RequestShaper::findRule(NodeOp node) const {
  auto found = llvm::find_if(rules, [&](const Rule &rule) {
    bool kindMatches =
        rule.kind.match(node.getKind()) ||
        (node.getResource() &&
         (rule.kind.match("resource") ||
          (node.getKind().contains_insensitive("var") && rule.kind.match("variable"))));
    return kindMatches &&
           (rule.name.match(nameForUser(node)) || rule.name.match(node.getNodeName()));
  });
  return found == rules.end() ? nullptr : &*found;
}

void RequestShaper::complete(Request &request, ArrayRef<NodeOp> members) {
  // A group with a resource is placed as that resource.
  const NodeOp *resource =
      llvm::find_if(members, [](NodeOp node) { return node.getResource().has_value(); });
  NodeOp leader = resource == members.end() ? members.front() : *resource;
  if (options.deviceFunction &&
      fill(request.device, options.deviceFunction({nameForUser(leader), leader.getKind(),
                                                   resource != members.end(), request.device})))
    request.explain("the device function made that " + request.device.str());
  if (const Rule *rule = findRule(leader); rule && fill(request.device, rule->source.device))
    request.explain(strCat("'", leader.getNodeName().str(), "' matches the rule: kind ",
                           rule->source.kind, " name ", rule->source.name, " on ",
                           rule->source.device));
  if (options.replicaSetter != ReplicaSetter::Off && !parameterServers.empty())
    setReplica(request, members);
}

void RequestShaper::setReplica(Request &request, ArrayRef<NodeOp> members) {
  DenseMap<StringAttr, int64_t> resources;
  for (NodeOp node : members)
    if (node.getResource())
      resources[node.getSharedAsAttr() ? node.getSharedAsAttr() : node.getNodeNameAttr()] =
          static_cast<int64_t>(*node.getResource());
  DeviceName &device = request.device;
  if (resources.empty()) {
    if (fill(device, {.job = options.caller->job, .task = options.caller->index}))
      request.explain("the replica setter leaves computation on the caller");
    return;
  }
  if (device.job.value_or("ps") != "ps")
    return;
  for (auto &[key, bytes] : resources)
    if (options.willBeSplit && options.willBeSplit(key.strref(), bytes))
      bytes = 0;
  bool isBalanced = options.replicaSetter == ReplicaSetter::Balanced;
  size_t server = device.task ? llvm::find(parameterServers, TaskId{"ps", *device.task}) -
                                    parameterServers.begin()
                              : llvm::min_element(loads) - loads.begin();
  if (server < loads.size() && (isBalanced || !device.task))
    loads[server] += isBalanced ? llvm::sum_of(llvm::make_second_range(resources)) : 1;
  if (fill(device, {.job = "ps", .task = parameterServers[server % loads.size()].index}))
    request.explain(isBalanced ? "the replica setter chose the ps task with the fewest bytes"
                               : "the replica setter chose the next ps task");
}

} // namespace placement
} // namespace dtf
