#ifndef DTF_PLANNER_TRACE_H
#define DTF_PLANNER_TRACE_H

#include "dtf/Support/DeviceName.h"

#include <map>

namespace dtf::planner {

/// What a node's kernels took in each step of a real run.
struct Measurement {
  double seconds = 0;
  DeviceName device;
};

/// By `keyOfNode`.
using Measurements = std::map<std::string, Measurement, std::less<>>;

/// Reads what `dtf-run --trace` has written.
Result<Measurements> parseTrace(std::string_view json);

/// Of "'name' (file:3:7)", the part that lasts when the file is edited or moved.
std::string_view keyOfNode(std::string_view description);

} // namespace dtf::planner

#endif // DTF_PLANNER_TRACE_H
