// How the chief makes a job's state ready, at the start and after a task has lost its share.

#ifndef DTF_TRAINING_PREPARATION_H
#define DTF_TRAINING_PREPARATION_H

#include "Archive.h"
#include "Roster.h"

namespace dtf {

struct Prepared {
  uint64_t generation = 0, run = 0;
  /// The chief has state that its folder lacks, and has told the workers to wait until it is saved.
  bool needsCheckpoint = false;
  /// The registry as it was when the state was that of the latest checkpoint, if it still is.
  std::optional<proto::Registry> savedAt;
  /// Gives back what the local initializer replaces. It may be null.
  std::function<Status()> afterLocalInit;
};

/// Keeps the state if it is this job's and whole, and otherwise restores or initializes it.
/// `archive` is null for a job without a folder.
Result<Prepared> prepareAsChief(const Job &job, Roster &roster, Archive *archive,
                                bool isFirstAttempt);

} // namespace dtf

#endif // DTF_TRAINING_PREPARATION_H
