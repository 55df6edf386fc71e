#include "dtf/Training/Freeze.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/ProgramState.h"
#include "dtf/Training/SavedState.h"

namespace dtf {

Result<TrainedValues> freeze(proto::Bundle &bundle, const std::string &path) {
  DTF_ASSIGN(Checkpoint checkpoint, findCheckpoint(path));
  auto &entries = *bundle.mutable_entries();
  entries.erase(std::remove_if(entries.begin(), entries.end(),
                               [](const proto::Entry &each) { return each.name() == kInitEntry; }),
                entries.end());
  if (entries.empty())
    return invalidArgument("--restore takes the place of '", kInitEntry,
                           "', and there is no other entry");
  std::vector<const proto::Entry *> fillers;
  for (const proto::Entry &entry : entries)
    if (entry.name() == kLocalInitEntry)
      fillers.push_back(&entry);
  std::set<std::string> filled = keysNamedBy(fillers), names;

  for (proto::Entry &entry : entries) {
    std::vector<proto::State> state = stateOf(entry, {});
    DTF_TRY(checkSavedState(checkpoint, state, filled).status());
    for (const proto::State &each : state)
      for (const std::string &name : savedNamesOf(each))
        if (checkpoint.contains(name))
          names.insert(name);
    entry.set_has_values(true);
    entry.clear_checkpoint();
    entry.clear_trained_by();
  }
  // Seeded random numbers and batches go on from the workers' steps.
  for (const std::string &name : checkpoint.names())
    if (name.starts_with(kWorkerPrefix))
      names.insert(name);
  return TrainedValues{std::move(checkpoint), std::move(names)};
}

} // namespace dtf
