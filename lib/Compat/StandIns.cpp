#include "StandIns.h"

#include "CanonicalGraph.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace dtf {

using Node = master::Graph::Node;
using Nodes = absl::flat_hash_set<const Node *>;

/// What summaries and logs are usually made of. None of them changes state, draws a random number,
/// waits, or checks an index. Variables are not among them, since they may be uninitialized.
static constexpr std::string_view kHarmlessOps =
    " Abs Add AddN AddV2 ArgMax AudioSummaryV2 Cast ConcatV2 Const DivNoNan Equal ExpandDims "
    "Fill Greater GreaterEqual HistogramSummary Identity ImageSummary L2Loss Less LessEqual Max "
    "Maximum Mean Merge MergeSummary Min Minimum Mul Neg NoOp NotEqual OnesLike Pack Range Rank "
    "ReadVariableOp RealDiv RefSwitch Reshape ScalarSummary Select Shape Sigmoid Size Softmax "
    "Sqrt Square Squeeze StopGradient Sub Sum Switch TensorSummaryV2 VariableShape ZerosLike ";

static std::string_view withoutFirstOutput(std::string_view name) {
  return name.ends_with(":0") ? nodeNameOf(name) : name;
}

static Nodes nodesRunBy(const master::CallableOptions &step,
                        const absl::flat_hash_map<std::string, const Node *> &byName) {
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
  absl::flat_hash_map<std::string, const Node *> byName;
  for (const Node &node : graph.nodes())
    byName[node.name()] = &node;
  Nodes needed = nodesRunBy(smaller, byName);
  return std::ranges::all_of(nodesRunBy(larger, byName), [&](const Node *node) {
    return needed.contains(node) || kHarmlessOps.find(" " + node->op() + " ") != std::string::npos;
  });
}

} // namespace dtf
