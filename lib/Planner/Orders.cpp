#include "Searches.h"

#include <numeric>
#include <queue>

namespace dtf::planner {

/// A unit comes with its first node that works, or else with the first that it supplies.
static Order orderOf(const Units &units, std::span<const NodeId> nodes) {
  Order order;
  std::vector<bool> isListed(units.size()), isSupplied(nodes.size());
  auto list = [&](UnitId unit) {
    if (!isListed[unit] && !units.isFixed(unit))
      order.push_back(unit);
    isListed[unit] = true;
  };
  std::vector<NodeId> pending;
  for (NodeId node : nodes) {
    if (!units.isSupply[node])
      pending.push_back(node);
    while (!pending.empty()) {
      NodeId next = pending.back();
      pending.pop_back();
      list(units.ofNode(next));
      for (ValueId input : units.graph.nodes[next].inputs) {
        if (NodeId source = units.graph.values[input].producer;
            units.isSupply[source] && !isSupplied[source]) {
          isSupplied[source] = true;
          pending.push_back(source);
        }
      }
    }
  }
  for (UnitId unit = 0; unit < units.size(); ++unit)
    list(unit);
  return order;
}

Order programOrder(const Units &units) {
  std::vector<NodeId> nodes(units.graph.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return orderOf(units, nodes);
}

Order depthFirstOrder(const Units &units, Random &random) {
  const Graph &graph = units.graph;
  std::vector<bool> isRead(graph.nodes.size()), isEntered(graph.nodes.size());
  for (const Node &node : graph.nodes)
    for (ValueId input : node.inputs)
      isRead[graph.values[input].producer] = true;

  // A node is on the stack to be entered, and then as its complement to be finished.
  std::vector<NodeId> stack, finished;
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    if (!isRead[node])
      stack.push_back(node);
  random.shuffle(stack);
  while (!stack.empty()) {
    NodeId node = stack.back();
    stack.pop_back();
    if (node < 0) {
      finished.push_back(~node);
    } else if (!isEntered[node]) {
      isEntered[node] = true;
      stack.push_back(~node);
      for (ValueId input : graph.nodes[node].inputs)
        stack.push_back(graph.values[input].producer);
      random.shuffle(std::span(stack).last(graph.nodes[node].inputs.size()));
    }
  }
  return orderOf(units, finished);
}

Order growingOrder(const Units &units, Random &random) {
  // A net pulls at all its units once one of them is taken. The earliest pulls count the most, so
  // that no unit is left behind.
  std::vector<double> pulls(units.size()), weights(units.size(), 1);
  auto forEachPin = [&](int32_t net, auto visit) {
    double share = (units.nets[net].bytes + 1) / static_cast<double>(units.sinks[net].size());
    visit(units.nets[net].source, share);
    for (UnitId sink : units.sinks[net])
      visit(sink, share);
  };
  for (int32_t net = 0; net < std::ssize(units.nets); ++net)
    forEachPin(net, [&](UnitId unit, double share) { weights[unit] += share; });
  for (double &weight : weights)
    weight *= 1 + (random.uniform() / 4);

  Order order;
  std::vector<bool> isTaken(units.size()), isReached(units.nets.size());
  std::priority_queue<std::pair<double, UnitId>> queue;
  for (UnitId seed : programOrder(units)) {
    for (queue.emplace(0, seed); !queue.empty();) {
      UnitId unit = queue.top().second;
      queue.pop();
      if (isTaken[unit] || units.isFixed(unit))
        continue;
      isTaken[unit] = true;
      order.push_back(unit);
      double age = static_cast<double>(order.size()) / units.size();
      for (std::span<const int32_t> nets : {units.sent[unit], units.read[unit]}) {
        for (int32_t net : nets) {
          if (!isReached[net])
            forEachPin(net, [&](UnitId other, double share) {
              queue.emplace(((pulls[other] += share) / weights[other]) - age, other);
            });
          isReached[net] = true;
        }
      }
    }
  }
  return order;
}

} // namespace dtf::planner
