#include "Units.h"

#include <numeric>

namespace dtf::planner {

/// A value with more readers, such as a learning rate, says nothing of which belong together.
static constexpr size_t kMaxTellingReaders = 16;

static double leastSecondsOf(const Node &node) { return *std::ranges::min_element(node.seconds); }

Units::Units(const Graph &graph, const Machine &machine) : graph(graph), machine(machine) {
  for (const Device &device : machine.devices)
    kinds = std::max<size_t>(kinds, device.kind + 1);

  double total = 0;
  for (const Node &node : graph.nodes)
    total += leastSecondsOf(node);
  double negligible = 1e-2 * total / static_cast<double>(graph.nodes.size() + 1);
  for (const Node &node : graph.nodes)
    isSupply.push_back(*std::ranges::max_element(node.seconds) <= negligible &&
                       std::ranges::all_of(node.inputs, [&](ValueId input) -> bool {
                         return isSupply[graph.values[input].producer];
                       }));

  mergeTrifles();
  seconds.resize(sets.size() * kinds);
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    for (size_t kind = 0; kind < kinds; ++kind)
      seconds[(ofNode(node) * kinds) + kind] += graph.nodes[node].seconds[kind];
  weighMemory();
  findNets();
}

/// A group of supplies that only one other uses, such as a weight, gains nothing by being apart.
void Units::mergeTrifles() {
  constexpr GroupId stays = -2;
  std::vector<GroupId> partners(graph.groups.size(), kNone);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node &node = graph.nodes[id];
    if (!isSupply[id])
      partners[node.group] = stays;
    for (ValueId input : node.inputs) {
      const Value &value = graph.values[input];
      GroupId source = graph.nodes[value.producer].group;

      bool joins = graph.groups[source] == graph.groups[node.group];
      if (source != node.group && (value.bytes > 0 || partners[source] == kNone))
        partners[source] = joins && (partners[source] == kNone || partners[source] == node.group)
                               ? node.group
                               : stays;
    }
  }

  std::vector<GroupId> leaders(graph.groups.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  auto leaderOf = [&](GroupId group) {
    while (leaders[group] != group)
      group = leaders[group] = leaders[leaders[group]];
    return group;
  };
  std::vector<double> held(graph.groups.size()), handedOut(graph.groups.size());
  for (const Resident &resident : graph.residents)
    held[resident.group] += resident.bytes;
  for (const Value &value : graph.values)
    handedOut[graph.nodes[value.producer].group] += value.allocation;
  // Unless copies of its values take as much memory as it does, being apart may be what fits.
  for (GroupId group = 0; group < std::ssize(leaders); ++group)
    if (partners[group] >= 0 && held[group] <= handedOut[group])
      leaders[leaderOf(group)] = leaderOf(partners[group]);

  ofGroup.assign(graph.groups.size(), kNone);
  for (GroupId group = 0; group < std::ssize(leaders); ++group) {
    UnitId &unit = ofGroup[leaderOf(group)];
    if (unit == kNone) {
      unit = static_cast<UnitId>(sets.size());
      sets.push_back(graph.groups[group]);
    }
    ofGroup[group] = unit;
  }
}

void Units::weighMemory() {
  memory.resize(sets.size());
  for (const Resident &resident : graph.residents)
    memory[ofGroup[resident.group]] += resident.bytes;

  std::vector<NodeId> lastUse;
  for (const Value &value : graph.values)
    lastUse.push_back(value.storage == Value::Storage::Kept ? std::ssize(graph.nodes) - 1
                                                            : value.producer);
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    for (ValueId input : graph.nodes[node].inputs)
      lastUse[input] = std::max(lastUse[input], node);
  for (ValueId id = std::ssize(graph.values) - 1; id >= 0; --id)
    if (ValueId viewed = graph.values[id].views; viewed != kNone)
      lastUse[viewed] = std::max(lastUse[viewed], lastUse[id]);
  auto ownBytesOf = [](const Value &value) {
    bool isOwn =
        value.storage == Value::Storage::Temporary || value.storage == Value::Storage::Kept;
    return isOwn ? value.allocation : 0;
  };
  std::vector<double> alive(graph.nodes.size() + 1);
  for (size_t id = 0; id < graph.values.size(); ++id) {
    alive[graph.values[id].producer] += ownBytesOf(graph.values[id]);
    alive[lastUse[id] + 1] -= ownBytesOf(graph.values[id]);
  }
  std::partial_sum(alive.begin(), alive.end(), alive.begin());
  auto peak = std::ranges::max_element(alive) - alive.begin();
  for (size_t id = 0; id < graph.values.size(); ++id)
    if (const Value &value = graph.values[id]; value.producer <= peak && peak <= lastUse[id])
      memory[ofNode(value.producer)] += ownBytesOf(value);
}

void Units::findNets() {
  using Pairs = std::vector<std::pair<int32_t, int32_t>>;
  auto sortOut = [](Pairs &pairs) {
    std::ranges::sort(pairs);
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  };
  Pairs readings, sendings, adjoining;
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    for (ValueId input : graph.nodes[node].inputs)
      if (ofNode(node) != ofNode(graph.values[input].producer))
        readings.emplace_back(input, ofNode(node));
  sortOut(readings);

  ValueId latest = kNone;
  for (auto &[id, sink] : readings) {
    if (const Value &value = graph.values[id]; std::exchange(latest, id) != id) {
      sendings.emplace_back(ofNode(value.producer), nets.size());
      nets.push_back({ofNode(value.producer), value.bytes * value.times, value.times,
                      value.storage == Value::Storage::State ? value.allocation : 0});
    }
    id = static_cast<int32_t>(nets.size() - 1);
  }
  sinks = Lists(nets.size(), readings);
  sent = Lists(size(), sendings);
  for (auto &[net, sink] : readings) {
    if (sinks[net].size() <= kMaxTellingReaders)
      adjoining.insert(adjoining.end(), {{nets[net].source, sink}, {sink, nets[net].source}});
    std::swap(net, sink);
  }
  read = Lists(size(), readings);
  sortOut(adjoining);
  neighbours = Lists(size(), adjoining);
}

DeviceId Units::nearest(UnitId unit, DeviceId device) const {
  if (mayUse(unit, device))
    return device;
  return *std::ranges::max_element(
      choicesOf(unit), {}, [&](DeviceId other) { return machine.link(device, other).bandwidth; });
}

Placement Units::placementOf(const Assignment &assignment) const {
  Placement placement;
  placement.reserve(ofGroup.size());
  for (UnitId unit : ofGroup)
    placement.push_back(assignment[unit]);
  return placement;
}

void Region::begin(UnitId seed, DeviceId from, DeviceId to) {
  source = from;
  target = to;
  taken = 0;
  marks[seed] = ++mark;
  frontier.assign(1, seed);
}

UnitId Region::next(const Assignment &assignment, Random &random) {
  while (taken < frontier.size()) {
    std::swap(frontier[taken], frontier[taken + random.below(frontier.size() - taken)]);
    UnitId unit = frontier[taken++];
    if (!units.mayUse(unit, target))
      continue;
    for (UnitId other : units.neighbours[unit])
      if (assignment[other] == source && std::exchange(marks[other], mark) != mark)
        frontier.push_back(other);
    return unit;
  }
  return kNone;
}

} // namespace dtf::planner
