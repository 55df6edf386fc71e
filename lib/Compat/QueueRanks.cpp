#include "QueueRanks.h"

#include "dtf/Support/QueueRanks.h"

#include <map>

namespace dtf {

using Node = master::Graph::Node;
using NodesByName = std::map<std::string_view, const Node *>;

static std::vector<const Node *> nodesNeededBy(const master::CallableOptions &step,
                                               NodesByName unseen) {
  for (const std::string &name : step.feeds())
    unseen.erase(nodeNameOf(name));
  std::vector<std::string_view> pending(step.fetches().begin(), step.fetches().end());
  pending.insert(pending.end(), step.targets().begin(), step.targets().end());
  std::vector<const Node *> needed;
  while (!pending.empty()) {
    auto found = unseen.extract(nodeNameOf(pending.back()));
    pending.pop_back();
    if (found) {
      const Node &node = *needed.emplace_back(found.mapped());
      pending.insert(pending.end(), node.inputs().begin(), node.inputs().end());
    }
  }
  return needed;
}

static bool enqueues(const Node *node) { return node->op().starts_with("QueueEnqueue"); }

/// The queue that is the node's first input, even from within a branch or a loop.
static std::string_view queueOf(const Node *node, const NodesByName &nodes) {
  constexpr int maxHops = 64;
  for (int hop = 0; hop < maxHops && !node->inputs().empty(); ++hop) {
    auto found = nodes.find(nodeNameOf(node->inputs(0)));
    if (found == nodes.end())
      break;
    node = found->second;
  }
  return node->name();
}

static bool lacksRanks(const Node &dequeue, const NodesByName &nodes) {
  if ((dequeue.op() != "QueueDequeue" && dequeue.op() != "QueueDequeueV2") ||
      dequeue.inputs().empty() || dequeue.attributes().contains(kQueueRanksAttr) ||
      dequeue.attributes().contains(kQueueProbeAttr))
    return false;
  // One that is in a branch or a loop may never run, so nothing may wait in its place.
  auto queue = nodes.find(nodeNameOf(dequeue.inputs(0)));
  if (queue == nodes.end() || queue->second->op().find("Queue") == std::string::npos)
    return false;
  auto shapes = queue->second->attributes().find("shapes");
  return (shapes == queue->second->attributes().end() ||
          shapes->second.list().ByteSizeLong() == 0) &&
         std::ranges::none_of(nodes, [&](const auto &entry) {
           return enqueues(entry.second) && queueOf(entry.second, nodes) == queue->first;
         });
}

Result<std::vector<RankProbe>> addRankProbes(CanonicalGraph &graph,
                                             const master::CallableOptions &step) {
  NodesByName nodes;
  for (const Node &node : graph.withoutLibrary().nodes())
    nodes[node.name()] = &node;
  std::vector<const Node *> needed = nodesNeededBy(step, nodes);
  std::vector<RankProbe> probes;
  // The item may be the answer to what the step itself enqueues, and would then never come.
  if (std::ranges::any_of(needed, enqueues))
    return probes;
  master::Graph more;
  for (const Node *dequeue : needed) {
    if (!lacksRanks(*dequeue, nodes))
      continue;
    std::string name = dequeue->name() + "/_ranks";
    RankProbe &probe = probes.emplace_back(RankProbe{dequeue->name()});
    probe.step.add_fetches(name);
    *probe.step.mutable_run_options() = step.run_options();
    if (nodes.contains(name))
      continue;
    Node &copy = *more.add_nodes() = *dequeue;
    copy.set_name(name);
    copy.mutable_inputs()->DeleteSubrange(1, copy.inputs_size() - 1);
    (*copy.mutable_attributes())[kQueueProbeAttr].mutable_list();
  }
  DTF_TRY(graph.add(more.SerializeAsString()));
  return probes;
}

void noteRanks(CanonicalGraph &graph, const RankProbe &probe, const Tensor &ranks) {
  master::Graph::Attribute listed;
  for (int64_t rank : ranks.values<int64_t>())
    listed.mutable_list()->add_integers(rank);
  graph.setAttribute(probe.dequeue, kQueueRanksAttr, listed);
}

} // namespace dtf
