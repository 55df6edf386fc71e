#ifndef DTF_DRIVER_RUN_PROFILER_H
#define DTF_DRIVER_RUN_PROFILER_H

#include "dtf/Training/StateClient.h"

#include <chrono>

namespace dtf {

/// Times a run's steps, and traces a few of them, for `--benchmark` and `--trace`.
class Profiler {
public:
  /// `total` is the number of steps to come, if that is known.
  explicit Profiler(std::optional<uint64_t> total);

  /// Calls `step`, which must take one step with the options that it gets.
  Result<Values> observe(RunOptions options,
                         absl::FunctionRef<Result<Values>(const RunOptions &)> step);

  /// Says how much memory the entry's tasks have needed since it was last called.
  static std::string takePeaks(const StateClient &client, const proto::Entry &entry);

  /// The median and the 99th percentile of the steps' times, and the costliest ops.
  std::string report() const;
  /// In Chrome's trace format, which Perfetto opens.
  std::string timeline() const;

private:
  /// A step that has failed may still send its notes.
  struct Collected {
    std::mutex mutex;
    std::vector<proto::Notes> notes;
  };

  uint64_t firstTraced, endTraced, taken = 0;
  std::vector<double> seconds, tracedSeconds;
  std::shared_ptr<Collected> collected = std::make_shared<Collected>();
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_PROFILER_H
