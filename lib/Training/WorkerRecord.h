// What a job keeps for each worker: its count of steps, and the state on its own task.

#ifndef DTF_TRAINING_WORKERRECORD_H
#define DTF_TRAINING_WORKERRECORD_H

#include "Job.h"

namespace dtf {

/// Runs the local initializer, and takes back what this worker had at the last checkpoint. Returns
/// the number of its next step.
Result<uint64_t> prepareWorker(const Job &job);

/// Leaves that with the registry's task, where checkpoints find it.
Status recordWorker(const Job &job, const StateClient &client, uint64_t nextStep,
                    bool withOwnState);

} // namespace dtf

#endif // DTF_TRAINING_WORKERRECORD_H
