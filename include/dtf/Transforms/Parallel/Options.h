// How one program is spread over devices and overlapped in time. docs/parallelism.md says more.

#ifndef DTF_TRANSFORMS_PARALLEL_OPTIONS_H
#define DTF_TRANSFORMS_PARALLEL_OPTIONS_H

#include "dtf/Support/Status.h"

#include <optional>
#include <set>
#include <vector>

namespace dtf::parallel {

/// A tensor that holds the batch: a feed, a variable or a node.
struct BatchAxis {
  std::string name;
  int64_t axis = 0;
};

/// What becomes of an op that mixes the rows of a batch.
enum class BatchStatistics : uint8_t { Refuse, PerReplica, Shared };

enum class Exchange : uint8_t { Automatic, ParameterServers, AllReduce };

/// A name and the scopes around it. A variable's slots are within its name.
std::vector<std::string> scopesOf(std::string_view name);
/// Whether one of the globs matches one of those.
bool isNamedBy(const std::vector<std::string> &globs, std::string_view name);

struct Options {
  /// Zero is one more than the tasks that have work.
  std::optional<unsigned> stepsInFlight;

  unsigned replicas = 1;
  /// For each replica. Zero is as many as suit the devices that a training step has products on.
  std::optional<unsigned> microBatches;
  /// By default, the feeds whose first size is open.
  std::vector<BatchAxis> batchAxes;
  BatchStatistics statistics = BatchStatistics::Refuse;
  Exchange exchange = Exchange::Automatic;
  int64_t bucketBytes = 4 << 20;

  /// Variables of more bytes are split over the ps tasks.
  std::optional<int64_t> splitAbove;
  /// Whether variables that would crowd any one task are split over the tasks. Unless it is said,
  /// the planner turns it on.
  std::optional<bool> splitsToFit;
  /// The keys of variables that have their home already, and so stay whole though they crowd it.
  std::set<std::string> settled;
  /// Globs for variables, and names of matmuls, that are split over the workers' devices.
  std::vector<std::string> splitRows, splitColumns;
  /// How many tasks share each layer whose weights are constants. Zero is as many as are fastest.
  std::optional<unsigned> tasksPerLayer;

  bool dividesBatch() const { return replicas > 1 || microBatches.value_or(1) != 1; }
  bool splits() const { return splitAbove || !splitRows.empty() || !splitColumns.empty(); }

  /// `name` is that of a `DTF_PARALLEL_OPTION` in CompileOptions.def.
  Status set(std::string_view name, const std::string &text);
  /// Skips those whose value is empty. A failure names its option.
  Status setAll(std::initializer_list<std::pair<std::string_view, std::string>> given);
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_OPTIONS_H
