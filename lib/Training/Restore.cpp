#include "dtf/Training/Restore.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Training/SavedState.h"

namespace dtf {

/// A model's own weights may be there from an earlier run of it, and are then left alone. A mark
/// beside each variable tells them from another model's of the same name.
static Status restoreModel(const StateClient &client, const std::string &prefix,
                           std::vector<proto::State> state, bool overwrites) {
  std::erase_if(state, [](const proto::State &each) { return each.has_items(); });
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
                                        const RestoreOptions &options) {
  using Over = StateClient::Over;
  auto initialize = [&] { return options.initialize ? options.initialize() : Status(); };
  if (options.path.empty()) {
    if (!entry.checkpoint().empty())
      DTF_TRY(restoreModel(client, entry.checkpoint(), state, options.overwrites));
    DTF_TRY(initialize());
    return std::optional<uint64_t>();
  }
  DTF_ASSIGN(Checkpoint checkpoint, findCheckpoint(options.path));
  DTF_ASSIGN(std::vector<proto::State> saved,
             checkSavedState(checkpoint, state, options.initializedLocally));
  DTF_ASSIGN(StateValues records, readWorkerRecords(checkpoint, ""));
  DTF_ASSIGN(StateValues items, readSavedItems(checkpoint, state));
  DTF_TRY(restoreState(client, checkpoint, saved, options.overwrites));

  // An initializer may both read what is restored and assign to it.
  DTF_TRY(initialize());
  std::erase_if(
      saved, [&](const proto::State &each) { return !options.initialized.contains(each.key()); });
  DTF_TRY(loadState(client, checkpoint, saved, Over::Anything));

  // A queue that the run fills itself is its input, and not that of the job that saved it.
  std::erase_if(items, [&](const auto &each) {
    return options.initializedLocally.contains(each.first.key());
  });
  dropSpentInput(items, {});
  bool replaces = options.overwrites || !options.initialized.empty();
  DTF_TRY(client.write(items, replaces ? Over::Anything : Over::Nothing));
  return stepsIn(records, client.caller());
}

} // namespace dtf
