#ifndef DTF_PLANNER_PLANNER_H
#define DTF_PLANNER_PLANNER_H

#include "dtf/Planner/Simulator.h"

namespace dtf::planner {

struct Plan {
  Placement placement;
  Prediction prediction;
};

/// Searches for the placement with the shortest period that fits the devices' memory. With one
/// step in flight, that is the least latency. The search is bounded by a count of its own work, so
/// a problem has the same answer on any machine. If nothing fits, the plan is the one that comes
/// closest.
Plan plan(const Graph &graph, const Machine &machine, int stepsInFlight);

/// The bytes by which the devices together exceed their memory.
double overflowOf(const Prediction &prediction, const Machine &machine);

/// Says where a plan does not fit and by how many bytes, and then names the largest tensors there.
std::vector<std::string> explainOverflow(const Graph &graph, const Machine &machine,
                                         const Plan &plan);

} // namespace dtf::planner

#endif // DTF_PLANNER_PLANNER_H
