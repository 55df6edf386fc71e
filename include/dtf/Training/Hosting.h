// What a task that only serves does for the jobs that use it.

#ifndef DTF_TRAINING_HOSTING_H
#define DTF_TRAINING_HOSTING_H

#include "dtf/Runtime/Task.h"

namespace dtf {

/// Returns when the jobs on the task have ended, or fails when nobody of an unfinished one has been
/// there for `peerTimeoutSeconds`. Before any worker has come, it waits for ever. On `stop`, it
/// fails with `Cancelled` unless the jobs have ended.
Status awaitEndOfJobs(Task &task, double peerTimeoutSeconds, const std::stop_token &stop);

/// For a task that is about to end: has the chiefs of its jobs save, and waits for that.
void awaitLastCheckpoints(Task &task);

} // namespace dtf

#endif // DTF_TRAINING_HOSTING_H
