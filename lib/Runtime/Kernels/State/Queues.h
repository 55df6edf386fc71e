#ifndef DTF_RUNTIME_KERNELS_STATE_QUEUES_H
#define DTF_RUNTIME_KERNELS_STATE_QUEUES_H

#include "Shared.h"

namespace dtf {

using ItemTaker = std::function<void(const Result<Values> &item)>;

/// Waits for an item of the queue that is the call's input `input`. `taker` then runs once, as file
/// work, and also if the queue ends or the step fails. The call must not be finished before that.
void takeFromQueue(const Call &call, size_t input, ItemTaker taker);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_STATE_QUEUES_H
