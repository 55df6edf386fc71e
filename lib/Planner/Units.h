#ifndef DTF_PLANNER_UNITS_H
#define DTF_PLANNER_UNITS_H

#include "Random.h"
#include "Routes.h"

#include <algorithm>

namespace dtf::planner {

using UnitId = int32_t;
/// A device for each unit.
using Assignment = std::vector<DeviceId>;

/// The graph as the searches see it: groups, each with the trifles that only it is connected to,
/// and the values between them.
class Units {
public:
  /// A value that leaves its unit.
  struct Net {
    UnitId source;
    /// In each step.
    double bytes, messages;
    /// What a copy takes throughout the step.
    double memory;
  };

  Units(const Graph &graph, const Machine &machine);

  UnitId size() const { return static_cast<UnitId>(memory.size()); }
  UnitId ofNode(NodeId node) const { return ofGroup[graph.nodes[node].group]; }
  double secondsOn(UnitId unit, DeviceId device) const {
    return seconds[(unit * kinds) + machine.devices[device].kind];
  }
  const std::vector<DeviceId> &choicesOf(UnitId unit) const { return graph.deviceSets[sets[unit]]; }
  bool isFixed(UnitId unit) const { return choicesOf(unit).size() == 1; }
  bool mayUse(UnitId unit, DeviceId device) const {
    return std::ssize(choicesOf(unit)) == machine.size() ||
           std::ranges::binary_search(choicesOf(unit), device);
  }
  /// `device` if the unit may use it, and else the one that it may with the best link to that.
  DeviceId nearest(UnitId unit, DeviceId device) const;
  Placement placementOf(const Assignment &assignment) const;

  const Graph &graph;
  const Machine &machine;
  std::vector<UnitId> ofGroup;
  /// Its state, and its share of what is alive at the peak if the nodes run in order.
  std::vector<double> memory;
  std::vector<Net> nets;
  /// For each net, the other units that read it. For each unit, the nets that it sends and reads.
  Lists sinks, sent, read;
  /// For each unit, those at the other end of a net that is not read all over the graph.
  Lists neighbours;
  /// For each node: it costs nothing, and nor do those before it. It belongs where it is first
  /// used.
  std::vector<bool> isSupply;

private:
  void mergeTrifles();
  void findNets();
  void weighMemory();

  size_t kinds = 1;
  std::vector<double> seconds;
  std::vector<int32_t> sets;
};

/// Draws a connected set of units on one device, one unit after the other.
class Region {
public:
  explicit Region(const Units &units) : units(units), marks(units.size()) {}

  void begin(UnitId seed, DeviceId from, DeviceId to);
  /// `kNone` once nothing adjoins that could move.
  UnitId next(const Assignment &assignment, Random &random);

private:
  const Units &units;
  std::vector<uint32_t> marks;
  std::vector<UnitId> frontier;
  uint32_t mark = 0;
  size_t taken = 0;
  DeviceId source = 0, target = 0;
};

} // namespace dtf::planner

#endif // DTF_PLANNER_UNITS_H
