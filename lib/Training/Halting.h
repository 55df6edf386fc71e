// How the chief brings all workers to one cut.

#ifndef DTF_TRAINING_HALTING_H
#define DTF_TRAINING_HALTING_H

#include "Roster.h"

namespace dtf {

/// When each step was first seen blocked half-way, by its worker and its number.
using Blockages = std::map<std::pair<std::string, uint64_t>, Clock::time_point>;

/// Orders a pause, and waits until no worker is within a step unless that is held. Fails with
/// `DeadlineExceeded` if a step stays blocked half-way. `isLast` says that no checkpoint will
/// follow.
Status haltWorkers(const Job &job, Roster &roster, bool isLast, Blockages &blockages,
                   const std::stop_token &stop);

/// The requests to stop that wait for a checkpoint, by the names that they are registered under.
std::map<std::string, uint64_t> stopRequestsIn(const proto::Registry &registry);

} // namespace dtf

#endif // DTF_TRAINING_HALTING_H
