// The ways to find an assignment. Those that take `room` go by the units' memory, which is an
// estimate, and keep each device's within its entry.

#ifndef DTF_PLANNER_SEARCHES_H
#define DTF_PLANNER_SEARCHES_H

#include "Units.h"

#include "dtf/Planner/Simulator.h"

namespace dtf::planner {

using Order = std::vector<UnitId>;

/// The units that can move, as the nodes come in the graph.
Order programOrder(const Units &units);
/// As a random depth-first walk back from the results finishes them.
Order depthFirstOrder(const Units &units, Random &random);
/// Each next unit is the one that leaves the fewest bytes crossing. That lays a training step's
/// backward pass beside its forward pass.
Order growingOrder(const Units &units, Random &random);

enum class Goal : uint8_t {
  /// The time of the slowest stage, as for a full pipeline.
  Bottleneck,
  /// The time of all stages together, as for one step through a chain.
  Total,
};

/// Cuts `order` into stages for `devices` in turn, by dynamic programming. Any may stay empty.
Assignment splitIntoStages(const Units &units, const Order &order,
                           std::span<const DeviceId> devices, std::span<const double> room,
                           Goal goal);

/// Gives each node, the most urgent first, to whichever of `devices` would finish it first.
Assignment scheduleByList(const Units &units, std::span<const DeviceId> devices,
                          std::span<const double> room);

/// How a full pipeline loads the machine.
struct Balance {
  /// The share of their room by which the devices exceed it, and the time of the busiest part.
  double excess = 0, bottleneck = 0;

  auto operator<=>(const Balance &) const = default;
};
Balance balanceOf(const Units &units, const Assignment &assignment, std::span<const double> room);
/// What the units and the state that they import take on each device.
std::vector<double> memoryOf(const Units &units, const Assignment &assignment);

/// Improves the balance by simulated annealing, with about `work` visits to a unit or a net.
Assignment anneal(const Units &units, Assignment start, std::span<const double> room, int64_t work,
                  Random &random);

/// An assignment as the simulator finds it.
struct Candidate {
  Candidate(const Units &units, Assignment assignment, int stepsInFlight);

  /// What fits comes first. After that, twice the devices must be 2% faster.
  bool isBetterThan(const Candidate &other) const {
    return std::pair(overflow, cost) < std::pair(other.overflow, other.cost);
  }

  Assignment assignment;
  Prediction prediction;
  double overflow, cost;
};

/// Tries as many changes, mostly along the critical path, and keeps those that do no harm.
Candidate refine(const Units &units, Candidate start, int stepsInFlight, int64_t trials,
                 Random &random);

} // namespace dtf::planner

#endif // DTF_PLANNER_SEARCHES_H
