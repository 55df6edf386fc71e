#include "dtf/Training/Restore.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Training/SavedState.h"

namespace dtf {

using Over = StateClient::Over;

static Result<StateValues> readItemsToRestore(const Checkpoint &checkpoint,
                                              const std::vector<proto::State> &state,
                                              const RestoreOptions &options) {
  DTF_ASSIGN(StateValues items, readSavedItems(checkpoint, state));
  // A queue that the run fills itself is its input, and not that of the job that saved it.
  std::erase_if(items, [&](const auto &each) {
    return options.initializedLocally.contains(each.first.key());
  });
  dropSpentInput(items, {});
  return items;
}

/// A model's own weights may be there from an earlier run of it, and are then left alone. A mark
/// beside each variable tells them from another model's of the same name.
static Result<std::optional<uint64_t>> restoreModel(const StateClient &client,
                                                    const proto::Entry &entry,
                                                    const std::vector<proto::State> &all,
                                                    const RestoreOptions &options) {
  std::vector<proto::State> state = all;
  std::erase_if(state, [](const proto::State &each) { return each.has_items(); });
  if (state.empty() && !entry.has_values())
    return std::optional<uint64_t>();
  DTF_ASSIGN(
      Checkpoint checkpoint,
      findCheckpoint(entry.checkpoint())
          .within("the program needs its variables, and --restore can say where they are now"));
  DTF_ASSIGN(Values origin, counterValue(static_cast<int64_t>(checkpoint.fingerprint())));
  auto markOf = [](const proto::State &each) {
    return plainVariable(each.task(), "dtf/origins/" + each.key());
  };
  std::vector<proto::State> marks;
  std::ranges::transform(state, std::back_inserter(marks), markOf);
  DTF_ASSIGN(StateValues found, options.overwrites ? StateValues() : client.read(marks));
  std::set<std::string> loaded;
  for (const auto &[mark, values] : found)
    if (countIn(values.front()) == countIn(origin.front()))
      loaded.insert(mark.key());
  // A table that the checkpoint lacks is filled by the model's initializer.
  std::erase_if(state, [&](const proto::State &each) {
    return loaded.contains(markOf(each).key()) ||
           (!each.table_declaration().empty() && !checkpoint.contains(each.saved_as() + "-keys"));
  });

  DTF_ASSIGN(std::vector<proto::State> saved,
             checkSavedState(checkpoint, state, options.initializedLocally));
  DTF_ASSIGN(StateValues records, readWorkerRecords(checkpoint, ""));
  DTF_ASSIGN(StateValues items, readItemsToRestore(checkpoint, all, options));
  DTF_TRY(restoreState(client, checkpoint, saved, options.overwrites));
  DTF_TRY(client.write(items, options.overwrites ? Over::Anything : Over::Nothing));
  StateValues newMarks;
  for (const proto::State &each : saved)
    newMarks.emplace_back(markOf(each), origin);
  DTF_TRY(client.write(newMarks, Over::Anything));
  // State that was there already may have gone on from that step.
  return loaded.empty() ? stepsIn(records, client.caller()) : std::nullopt;
}

Result<std::optional<uint64_t>> restore(const StateClient &client, const proto::Entry &entry,
                                        const std::vector<proto::State> &state,
                                        const RestoreOptions &options) {
  auto initialize = [&] { return options.initialize ? options.initialize() : Status(); };
  if (options.path.empty()) {
    DTF_ASSIGN(std::optional<uint64_t> step, entry.checkpoint().empty()
                                                 ? std::optional<uint64_t>()
                                                 : restoreModel(client, entry, state, options));
    DTF_TRY(initialize());
    return step;
  }
  DTF_ASSIGN(Checkpoint checkpoint, findCheckpoint(options.path));
  DTF_ASSIGN(std::vector<proto::State> saved,
             checkSavedState(checkpoint, state, options.initializedLocally));
  DTF_ASSIGN(StateValues records, readWorkerRecords(checkpoint, ""));
  DTF_ASSIGN(StateValues items, readItemsToRestore(checkpoint, state, options));
  DTF_TRY(restoreState(client, checkpoint, saved, options.overwrites));

  // An initializer may both read what is restored and assign to it.
  DTF_TRY(initialize());
  std::erase_if(
      saved, [&](const proto::State &each) { return !options.initialized.contains(each.key()); });
  DTF_TRY(loadState(client, checkpoint, saved, Over::Anything));

  bool replaces = options.overwrites || !options.initialized.empty();
  DTF_TRY(client.write(items, replaces ? Over::Anything : Over::Nothing));
  return stepsIn(records, client.caller());
}

} // namespace dtf
