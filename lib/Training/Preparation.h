// How a job's shared state gets ready, at the start and after a task has lost its share.

#ifndef DTF_TRAINING_PREPARATION_H
#define DTF_TRAINING_PREPARATION_H

#include "Roster.h"

namespace dtf {

struct Prepared {
  uint64_t generation = 0;
  /// The chief has state that its folder lacks, and has told the workers to wait until it is saved.
  bool needsCheckpoint = false;
};

/// The chief keeps the state if it is whole, and otherwise restores or initializes it.
Result<Prepared> prepareAsChief(const Job &job, Roster &roster, bool isFirstAttempt);

/// Any other worker waits for that.
Result<Prepared> awaitChief(const Job &job, Roster &roster);

/// Runs the local initializer, and takes back what this worker had at the last checkpoint. Returns
/// the number of its next step.
Result<uint64_t> prepareWorker(const Job &job);

/// Leaves that with the board's task, where checkpoints find it.
Status recordWorker(const Job &job, uint64_t nextStep, bool withOwnState);

} // namespace dtf

#endif // DTF_TRAINING_PREPARATION_H
