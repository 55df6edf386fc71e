// Between a program's state and a checkpoint's tensors.

#ifndef DTF_TRAINING_SAVEDSTATE_H
#define DTF_TRAINING_SAVEDSTATE_H

#include "dtf/Formats/Checkpoint.h"
#include "dtf/Training/StateClient.h"

namespace dtf {

/// What a checkpoint of a run should hold: all that `running` uses, and what else `entries` declare
/// on the ps tasks or beside that.
std::vector<proto::State> stateOf(const proto::Entry &running,
                                  const std::vector<const proto::Entry *> &entries);

/// A table among `state` that has no value is saved as empty.
Result<std::vector<SavedTensor>> toSavedTensors(const std::vector<proto::State> &state,
                                                const StateValues &values);

/// Reads and checks every value, and names all that are damaged or do not fit. State that the run
/// does not use may be missing, and so may the count of rounds.
Result<StateValues> readSavedState(const Checkpoint &checkpoint,
                                   const std::vector<proto::State> &state);

/// Fails, and changes nothing, if some of `values` have one already and it may not `overwrite`
/// them.
Status restoreState(const StateClient &client, const StateValues &values, bool overwrites);

/// Each worker keeps its step count and its own variables under this prefix, and then its name.
constexpr std::string_view kWorkerPrefix = "dtf/workers/";
std::string stepsKeyOf(const TaskId &worker);

/// The workers' records in a checkpoint, as variables of `task`.
Result<StateValues> readWorkerRecords(const Checkpoint &checkpoint, const std::string &task);

/// How many steps `worker` has taken. One without a record goes on where the furthest is.
std::optional<uint64_t> stepsIn(const StateValues &records, const TaskId &worker);

} // namespace dtf

#endif // DTF_TRAINING_SAVEDSTATE_H
