// Between a program's state and a checkpoint's tensors.

#ifndef DTF_TRAINING_SAVEDSTATE_H
#define DTF_TRAINING_SAVEDSTATE_H

#include "dtf/Formats/Checkpoint.h"
#include "dtf/Training/StateClient.h"

namespace dtf {

// State travels a few megabytes at a time, so the caller never holds more of it.

/// The names of its tensors in a checkpoint.
std::vector<std::string> savedNamesOf(const proto::State &state);

/// Whether it is a variable that may be larger than that.
bool goesInChunks(const proto::State &state);

/// Writes what `state` holds now. A table that has no value is saved as empty.
Status saveState(const StateClient &client, const std::vector<proto::State> &state,
                 CheckpointWriter &writer);

/// Checks every variable and table, and names all that are damaged or do not fit. Returns those
/// that are there: what the run does not use may be missing, and so may the count of rounds and
/// `spareKeys`.
Result<std::vector<proto::State>> checkSavedState(const Checkpoint &checkpoint,
                                                  const std::vector<proto::State> &state,
                                                  const std::set<std::string> &spareKeys = {});
/// Gives the tasks the values of state that has been checked.
Status loadState(const StateClient &client, const Checkpoint &checkpoint,
                 const std::vector<proto::State> &state, StateClient::Over over);

/// As `loadState`, but fails, and changes nothing, if some of `state` has a value already and it
/// may not `overwrite` that.
Status restoreState(const StateClient &client, const Checkpoint &checkpoint,
                    const std::vector<proto::State> &state, bool overwrites);

/// The queues and accumulators among `state` that the checkpoint has.
Result<StateValues> readSavedItems(const Checkpoint &checkpoint,
                                   const std::vector<proto::State> &state);
/// If no item is left anywhere, the input has ended, and a new run begins it anew. So this leaves
/// out the closed queues then, apart from those that the new run will not fill.
void dropSpentInput(StateValues &values, const std::set<std::string> &filledOnce);

/// Each worker keeps its step count and its own variables under this prefix, and then its name.
constexpr std::string_view kWorkerPrefix = "dtf/workers/";
std::string stepsKeyOf(const TaskId &worker);

/// The workers' records in a checkpoint, as variables of `task`.
Result<StateValues> readWorkerRecords(const Checkpoint &checkpoint, const std::string &task);

/// How many steps `worker` has taken. One without a record goes on where the furthest is.
std::optional<uint64_t> stepsIn(const StateValues &records, const TaskId &worker);

} // namespace dtf

#endif // DTF_TRAINING_SAVEDSTATE_H
