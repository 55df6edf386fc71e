#include "Routes.h"

#include <numeric>

namespace dtf::planner {

Lists::Lists(size_t count, std::span<const std::pair<int32_t, int32_t>> pairs)
    : starts(count + 2), items(pairs.size()) {
  for (auto [list, item] : pairs)
    ++starts[list + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (auto [list, item] : pairs)
    items[starts[list + 1]++] = item;
}

Routes::Routes(const Graph &graph, const Placement &placement)
    : heirs(graph.nodes.size(), graph.carried) {
  deviceOfNode.reserve(graph.nodes.size());
  for (const Node &node : graph.nodes)
    deviceOfNode.push_back(placement[node.group]);

  std::vector<std::pair<int32_t, int32_t>> pairs;
  pairs.reserve(2 * graph.values.size());
  copies.reserve(2 * graph.values.size());
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    copies.push_back({value, deviceOfNode[graph.values[value].producer]});
    pairs.emplace_back(graph.values[value].producer, value);
  }
  outputs = Lists(graph.nodes.size(), pairs);

  auto use = [&](ValueId value, DeviceId device) {
    CopyId copy = value;
    while (copies[copy].device != device) {
      if (copies[copy].next == kNone) {
        copies[copy].next = static_cast<CopyId>(copies.size());
        copies.push_back({value, device});
        ++copies[value].uses;
      }
      copy = copies[copy].next;
    }
    ++copies[copy].uses;
    return copy;
  };
  pairs.clear();
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    for (ValueId value : graph.nodes[node].inputs)
      pairs.emplace_back(node, use(value, deviceOfNode[node]));
  inputs = Lists(graph.nodes.size(), pairs);
  for (auto &[node, copy] : pairs)
    std::swap(node, copy);
  readers = Lists(copies.size(), pairs);

  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (ValueId viewed = graph.values[value].views; viewed != kNone) {
      CopyId copy = use(viewed, copies[value].device);
      copies[value].views = copy;
    }
  }
}

} // namespace dtf::planner
