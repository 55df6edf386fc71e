#ifndef DTF_TRAINING_QUORUM_H
#define DTF_TRAINING_QUORUM_H

#include "Roster.h"

namespace dtf {

/// Notices when a synchronous step is waiting for workers that will not come.
class QuorumWatch {
public:
  explicit QuorumWatch(const Job &job) : job(job) {}

  /// For a worker at `step`. Fails with `OutOfRange` if the others have finished and this may be
  /// only a backup, and with another code if the step can never end.
  Status check(const proto::Registry &registry, uint64_t step);

private:
  const Job &job;
  std::optional<Clock::time_point> shortSince;
  bool hasNotified = false;
};

} // namespace dtf

#endif // DTF_TRAINING_QUORUM_H
