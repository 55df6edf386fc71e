#ifndef DTF_PLANNER_BENCHMARK_H
#define DTF_PLANNER_BENCHMARK_H

#include "dtf/Support/Status.h"

namespace dtf::planner {

/// Plans an instance of the benchmark of Tarnawski et al., "Efficient Algorithms for Device
/// Placement of DNN Graph Operators" (NeurIPS 2020), for throughput. Both are JSON, and
/// docs/planner.md gives their fields.
Result<std::string> planBenchmarkInstance(std::string_view instance);

} // namespace dtf::planner

#endif // DTF_PLANNER_BENCHMARK_H
