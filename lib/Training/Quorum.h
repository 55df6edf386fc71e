#ifndef DTF_TRAINING_QUORUM_H
#define DTF_TRAINING_QUORUM_H

#include "Roster.h"

namespace dtf {

/// Notices when a synchronous step is waiting for workers that will not come.
class QuorumWatch {
public:
  explicit QuorumWatch(const Job &job) : job(job) {}

  /// For a worker at `step`. Fails with `OutOfRange` if the others have finished and this is only
  /// a backup, and with an error for the user if the step can never end.
  Status check(const proto::Board &board, uint64_t step);

private:
  const Job &job;
  /// Cards of earlier jobs say `FINISHED` too.
  std::set<std::string> seen;
  std::optional<Clock::time_point> shortSince;
  bool hasNotified = false;
};

} // namespace dtf

#endif // DTF_TRAINING_QUORUM_H
