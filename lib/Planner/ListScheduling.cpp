#include "Searches.h"

#include <numeric>

namespace dtf::planner {
namespace {

class ListScheduler {
public:
  ListScheduler(const Units &units, std::span<const DeviceId> devices, std::span<const double> room)
      : units(units), graph(units.graph), machine(units.machine), devices(devices),
        roomLeft(room.begin(), room.end()), freeAt(machine.size()), ends(graph.nodes.size()),
        isSupplied(graph.nodes.size()), assignment(units.size(), kNone) {}

  Assignment run() {
    for (UnitId unit = 0; unit < units.size(); ++unit)
      if (units.isFixed(unit))
        assign(unit, 0);
    for (NodeId node : byUrgency()) {
      if (units.isSupply[node])
        continue;
      UnitId unit = units.ofNode(node);
      if (assignment[unit] == kNone)
        assign(unit, bestDeviceFor(node));
      bringSupplies(node, assignment[unit]);
      freeAt[assignment[unit]] = ends[node] = endOn(node, assignment[unit]);
    }
    for (UnitId unit = 0; unit < units.size(); ++unit)
      if (assignment[unit] == kNone)
        assign(unit, *std::ranges::max_element(devices, {}, [&](DeviceId device) {
                 return std::min(roomLeft[device], units.memory[unit]);
               }));
    return assignment;
  }

private:
  double secondsOn(NodeId node, DeviceId device) const {
    return graph.nodes[node].seconds[machine.devices[device].kind];
  }

  /// By the longest path that is still to come. Ties keep the graph's order, so inputs come first.
  std::vector<NodeId> byUrgency() const {
    const Link &link = machine.link(devices.front(), devices.back());
    std::vector<double> toCome(graph.nodes.size());
    for (NodeId node = std::ssize(graph.nodes) - 1; node >= 0; --node) {
      toCome[node] += secondsOn(node, devices.front());
      for (ValueId input : graph.nodes[node].inputs) {
        const Value &value = graph.values[input];
        toCome[value.producer] = std::max(
            toCome[value.producer], toCome[node] + (value.times * link.secondsFor(value.bytes)));
      }
    }
    std::vector<NodeId> nodes(graph.nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    std::ranges::stable_sort(nodes, std::greater(), [&](NodeId node) { return toCome[node]; });
    return nodes;
  }

  double endOn(NodeId node, DeviceId device) const {
    double start = std::max(freeAt[device], machine.link(machine.caller, device).latency);
    double copying = 0;
    for (ValueId input : graph.nodes[node].inputs) {
      const Value &value = graph.values[input];
      DeviceId source = assignment[units.ofNode(value.producer)];
      const Link &link = machine.link(source == kNone ? device : source, device);
      start = std::max(start, ends[value.producer] + (value.times * link.secondsFor(value.bytes)));
      copying += value.times * (link.secondsPerMessage + (value.bytes * link.secondsPerByte));
    }
    return std::max(start, freeAt[device] + copying) + secondsOn(node, device);
  }

  DeviceId bestDeviceFor(NodeId node) const {
    UnitId unit = units.ofNode(node);
    double needed = units.memory[unit];
    for (ValueId input : graph.nodes[node].inputs)
      if (UnitId source = units.ofNode(graph.values[input].producer);
          source != unit && assignment[source] == kNone)
        needed += units.memory[source];
    std::tuple best(HUGE_VAL, HUGE_VAL, devices.front());
    for (DeviceId device : devices) {
      std::tuple cost(std::max(needed - roomLeft[device], 0.0), endOn(node, device),
                      std::get<2>(best));
      if (cost < best && units.mayUse(unit, device))
        std::get<2>(best = cost) = device;
    }
    return std::get<2>(best);
  }

  void assign(UnitId unit, DeviceId device) {
    assignment[unit] = units.nearest(unit, device);
    roomLeft[assignment[unit]] -= units.memory[unit];
  }

  void bringSupplies(NodeId user, DeviceId device) {
    for (std::vector<NodeId> pending{user}; !pending.empty();) {
      NodeId node = pending.back();
      pending.pop_back();
      if (assignment[units.ofNode(node)] == kNone)
        assign(units.ofNode(node), device);
      for (ValueId input : graph.nodes[node].inputs) {
        if (NodeId source = graph.values[input].producer;
            units.isSupply[source] && !isSupplied[source]) {
          isSupplied[source] = true;
          pending.push_back(source);
        }
      }
    }
  }

  const Units &units;
  const Graph &graph;
  const Machine &machine;
  std::span<const DeviceId> devices;
  std::vector<double> roomLeft, freeAt, ends;
  std::vector<bool> isSupplied;
  Assignment assignment;
};

} // namespace

Assignment scheduleByList(const Units &units, std::span<const DeviceId> devices,
                          std::span<const double> room) {
  return ListScheduler(units, devices, room).run();
}

} // namespace dtf::planner
