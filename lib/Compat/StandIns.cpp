#include "StandIns.h"

#include "CanonicalGraph.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace dtf {

using Node = master::Graph::Node;
using Nodes = absl::flat_hash_set<const Node *>;
using NodeIndex = absl::flat_hash_map<std::string, const Node *>;

/// What summaries and logs are usually made of. None of them changes state, draws a random number,
/// waits, or checks an index. Variables are not among them, since they may be uninitialized.
static constexpr std::string_view kHarmlessOps =
    " Abs Add AddN AddV2 ArgMax AudioSummaryV2 Cast ConcatV2 Const DivNoNan Equal ExpandDims "
    "Fill Greater GreaterEqual HistogramSummary Identity ImageSummary L2Loss Less LessEqual Max "
    "Maximum Mean Merge MergeSummary Min Minimum Mul Neg NoOp NotEqual OnesLike Pack Range Rank "
    "ReadVariableOp RealDiv RefSwitch Reshape ScalarSummary Select Shape Sigmoid Size Softmax "
    "Sqrt Square Squeeze StopGradient Sub Sum Switch TensorSummaryV2 VariableShape ZerosLike ";

static bool isAmong(const Node &node, std::string_view ops) {
  return ops.find(" " + node.op() + " ") != std::string_view::npos;
}

/// A slice of a variable or of a shape, at constant positions, that has once been in range stays
/// so.
static bool isSteadySlice(const Node *node, const NodeIndex &byName) {
  auto sourceOf = [&](const std::string &input) -> const Node * {
    auto found = byName.find(std::string(nodeNameOf(input)));
    return found == byName.end() ? nullptr : found->second;
  };
  auto isConstant = [&](const std::string &input) {
    return sourceOf(input) && sourceOf(input)->op() == "Const";
  };
  if (node->op() != "StridedSlice" || node->inputs().empty() ||
      !std::all_of(node->inputs().begin() + 1, node->inputs().end(), isConstant))
    return false;
  constexpr int maxHops = 16;
  constexpr std::string_view between = " ConcatV2 Identity ReadVariableOp StridedSlice ";
  for (int hop = 0; hop < maxHops && node && !node->inputs().empty() && isAmong(*node, between);
       ++hop)
    node = sourceOf(node->inputs(0));
  return node && isAmong(*node, " Shape VarHandleOp VariableV2 ");
}

static std::string_view withoutFirstOutput(std::string_view name) {
  return name.ends_with(":0") ? nodeNameOf(name) : name;
}

static Nodes nodesRunBy(const master::CallableOptions &step, const NodeIndex &byName) {
  std::set<std::string_view> fed;
  for (const std::string &name : step.feeds())
    fed.insert(withoutFirstOutput(name));
  std::vector<std::string_view> pending(step.fetches().begin(), step.fetches().end());
  pending.insert(pending.end(), step.targets().begin(), step.targets().end());
  Nodes nodes;
  while (!pending.empty()) {
    std::string_view name = pending.back();
    pending.pop_back();
    name.remove_prefix(name.starts_with('^') ? 1 : 0);
    auto found = byName.find(std::string(nodeNameOf(name)));
    if (found != byName.end() && !fed.contains(withoutFirstOutput(name)) &&
        nodes.insert(found->second).second)
      pending.insert(pending.end(), found->second->inputs().begin(), found->second->inputs().end());
  }
  return nodes;
}

bool mayStandIn(const master::Graph &graph, const master::CallableOptions &larger,
                const master::CallableOptions &smaller) {
  if (!std::includes(larger.fetches().begin(), larger.fetches().end(), smaller.fetches().begin(),
                     smaller.fetches().end()))
    return false;
  NodeIndex byName;
  for (const Node &node : graph.nodes())
    byName[node.name()] = &node;
  Nodes needed = nodesRunBy(smaller, byName);
  return std::ranges::all_of(nodesRunBy(larger, byName), [&](const Node *node) {
    return needed.contains(node) || isAmong(*node, kHarmlessOps) || isSteadySlice(node, byName);
  });
}

} // namespace dtf
