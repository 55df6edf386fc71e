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

// State travels a few megabytes at a time, so the caller never holds more of it.

/// Whether it is a variable that may be larger than that.
bool goesInStretches(const proto::State &state);

/// Writes what `state` holds now. A table that has no value is saved as empty.
Status saveState(const StateClient &client, const std::vector<proto::State> &state,
                 CheckpointWriter &writer);

/// Checks every value, and names all that are damaged or do not fit. Returns the state that is
/// there: what the run does not use may be missing, and so may the count of rounds.
Result<std::vector<proto::State>> checkSavedState(const Checkpoint &checkpoint,
                                                  const std::vector<proto::State> &state);
/// Gives the tasks the values of state that has been checked.
Status loadState(const StateClient &client, const Checkpoint &checkpoint,
                 const std::vector<proto::State> &state, StateClient::Over over);

/// As `loadState`, but fails, and changes nothing, if some of `state` has a value already and it
/// may not `overwrite` that.
Status restoreState(const StateClient &client, const Checkpoint &checkpoint,
                    const std::vector<proto::State> &state, bool overwrites);

/// Each worker keeps its step count and its own variables under this prefix, and then its name.
constexpr std::string_view kWorkerPrefix = "dtf/workers/";
std::string stepsKeyOf(const TaskId &worker);

/// The workers' records in a checkpoint, as variables of `task`.
Result<StateValues> readWorkerRecords(const Checkpoint &checkpoint, const std::string &task);

/// How many steps `worker` has taken. One without a record goes on where the furthest is.
std::optional<uint64_t> stepsIn(const StateValues &records, const TaskId &worker);

} // namespace dtf

#endif // DTF_TRAINING_SAVEDSTATE_H
