#ifndef DTF_PLANNER_SIMULATOR_H
#define DTF_PLANNER_SIMULATOR_H

#include "dtf/Planner/Graph.h"

namespace dtf::planner {

/// As many steps in flight as keep the busiest device or link at work. Memory is that of one.
constexpr int kUnboundedSteps = 0;

struct Prediction {
  /// One step on its own.
  double latency = 0;
  /// From the end of one step to the end of the next, once the pipeline is full.
  double period = 0;

  struct Usage {
    /// The device has work, or holds state.
    bool isUsed = false;
    /// In each step: computing and copying; and its busier direction of traffic.
    double busySeconds = 0, linkSeconds = 0;
    double peakBytes = 0;
  };
  std::vector<Usage> devices;

  /// What one step on its own waits for, from its start to its end.
  struct Leg {
    NodeId node;
    /// The node began then, after a transfer of this value, if it waited for one.
    double start, end;
    ValueId awaited = kNone;
  };
  std::vector<Leg> criticalPath;
};

/// Predicts a placed graph by playing the runtime: a device runs one node at a time, the oldest
/// step's and the small ones first. A value is sent as soon as it is made.
Prediction simulate(const Graph &graph, const Machine &machine, const Placement &placement,
                    int stepsInFlight = 1);

/// The most that each device holds in a long run, in which some fall behind now and then, so that
/// what is sent to them piles up.
std::vector<double> peaksUnderDelays(const Graph &graph, const Machine &machine,
                                     const Placement &placement, int stepsInFlight);

/// What is on `device` when one step's memory peaks there, by name and size, the largest first.
std::vector<std::pair<std::string, double>> tensorsAtPeak(const Graph &graph,
                                                          const Machine &machine,
                                                          const Placement &placement,
                                                          DeviceId device);

} // namespace dtf::planner

#endif // DTF_PLANNER_SIMULATOR_H
