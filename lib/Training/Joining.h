// How any worker but the chief comes into a job.

#ifndef DTF_TRAINING_JOINING_H
#define DTF_TRAINING_JOINING_H

#include "Roster.h"

namespace dtf {

/// Whether workers must not step: nobody would save their work, or they would wait for the chief.
bool isClosed(const Job &job, const proto::Orders &orders);

/// Whether the job's folder, where this worker can see it, has a checkpoint at its goal.
bool isGoalSaved(const Job &job);

/// Waits until the chief has made the state ready, and returns its orders. They say `ENDED` with
/// `reached` at this worker's goal if there is nothing left to do.
Result<proto::Orders> awaitChief(const Job &job, Roster &roster, const Progress &progress);
bool hasEndedAtGoal(const Job &job, const proto::Orders &orders);

} // namespace dtf

#endif // DTF_TRAINING_JOINING_H
