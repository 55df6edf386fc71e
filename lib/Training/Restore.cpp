#include "dtf/Training/Restore.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Training/SavedState.h"

namespace dtf {

/// A model's own weights may be there from an earlier run of it, and are then left alone. A mark
/// beside each variable tells them from another model's of the same name.
static Status restoreModel(const StateClient &client, const std::string &prefix,
                           std::vector<proto::State> state, bool overwrites) {
  if (state.empty())
    return {};
  DTF_ASSIGN(Checkpoint checkpoint,
             findCheckpoint(prefix).within(
                 "the program needs its variables, and --restore can say where they are now"));
  DTF_ASSIGN(Values origin, counterValue(static_cast<int64_t>(checkpoint.fingerprint())));
  auto markOf = [](const proto::State &each) {
    return plainVariable(each.task(), "dtf/origins/" + each.key());
  };
  std::vector<proto::State> marks;
  std::ranges::transform(state, std::back_inserter(marks), markOf);
  DTF_ASSIGN(StateValues found, overwrites ? StateValues() : client.read(marks));
  std::set<std::string> loaded;
  for (const auto &[mark, values] : found)
    if (countIn(values.front()) == countIn(origin.front()))
      loaded.insert(mark.key());
  // A table that the checkpoint lacks is filled by the model's initializer.
  std::erase_if(state, [&](const proto::State &each) {
    return loaded.contains(markOf(each).key()) ||
           (!each.table_declaration().empty() && !checkpoint.contains(each.saved_as() + "-keys"));
  });

  DTF_ASSIGN(std::vector<proto::State> saved, checkSavedState(checkpoint, state));
  DTF_TRY(restoreState(client, checkpoint, saved, overwrites));
  StateValues newMarks;
  for (const proto::State &each : state)
    newMarks.emplace_back(markOf(each), origin);
  return client.write(newMarks, StateClient::Over::Anything);
}

Result<std::optional<uint64_t>> restore(const StateClient &client, const proto::Entry &entry,
                                        const std::vector<proto::State> &state,
                                        const std::string &path, bool overwrites) {
  if (path.empty()) {
    if (!entry.checkpoint().empty())
      DTF_TRY(restoreModel(client, entry.checkpoint(), state, overwrites));
    return std::optional<uint64_t>();
  }
  DTF_ASSIGN(Checkpoint checkpoint, findCheckpoint(path));
  DTF_ASSIGN(std::vector<proto::State> saved, checkSavedState(checkpoint, state));
  DTF_ASSIGN(StateValues records, readWorkerRecords(checkpoint, ""));
  DTF_TRY(restoreState(client, checkpoint, saved, overwrites));
  return stepsIn(records, client.caller());
}

} // namespace dtf
