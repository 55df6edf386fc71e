#include "SummaryLog.h"

namespace dtf {

/// Each try leaves a file.
static constexpr double kRetrySeconds = 5;

void SummaryLog::open(int64_t globalStep) {
  if (writer || job.options.logdir.empty())
    return;
  TaskId self = job.client.caller();
  Result<EventWriter> created =
      EventWriter::create(strCat(job.options.logdir, "/", self.job, "_", self.index), globalStep);
  if (created.ok())
    writer = std::move(*created);
  check(writer ? writer->addGraph(*job.program.entry) : created.status());
}

void SummaryLog::add(int64_t globalStep, const std::string &summaries) {
  if (summaries.empty() || (failedAt && secondsSince(*failedAt) < kRetrySeconds))
    return;
  open(globalStep);
  if (writer)
    check(writer->addSummary(globalStep, summaries));
}

void SummaryLog::check(const Status &status) {
  if (status.ok())
    return;
  // Readers stop at half a record, so the next go into a new file.
  writer.reset();
  if (!std::exchange(failedAt, Clock::now()))
    job.notify(status.message() + "; training goes on, and summaries will be missing");
}

} // namespace dtf
