#ifndef DTF_TRAINING_SUMMARYLOG_H
#define DTF_TRAINING_SUMMARYLOG_H

#include "Job.h"

#include "dtf/Formats/Events.h"

namespace dtf {

/// A worker's event files. A file that cannot be written costs its summaries, and never the job.
class SummaryLog {
public:
  explicit SummaryLog(const Job &job) : job(job) {}

  bool isDue(uint64_t step) const {
    return !job.options.logdir.empty() && step % job.options.summarySteps == 0;
  }
  /// Starts a file, unless one is open. TensorBoard then drops what it has from that step on.
  void open(int64_t globalStep);
  void add(int64_t globalStep, const std::string &summaries);

private:
  void check(const Status &status);

  const Job &job;
  std::optional<EventWriter> writer;
  std::optional<Clock::time_point> failedAt;
};

} // namespace dtf

#endif // DTF_TRAINING_SUMMARYLOG_H
