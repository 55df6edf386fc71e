// How one program is spread over devices and overlapped in time. docs/parallelism.md says more.

#ifndef DTF_TRANSFORMS_PARALLEL_OPTIONS_H
#define DTF_TRANSFORMS_PARALLEL_OPTIONS_H

#include "dtf/Support/Status.h"

#include <optional>
#include <vector>

namespace dtf::parallel {

struct Options {
  /// Zero is one more than the tasks that have work.
  std::optional<unsigned> stepsInFlight;

  /// Whether `name` is one of these options, as the command line spells it.
  static bool has(std::string_view name);
  Status set(std::string_view name, const std::string &value);
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_OPTIONS_H
