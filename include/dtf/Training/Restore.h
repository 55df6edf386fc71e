#ifndef DTF_TRAINING_RESTORE_H
#define DTF_TRAINING_RESTORE_H

#include "dtf/Training/StateClient.h"

namespace dtf {

struct RestoreOptions {
  /// Empty for the entry's own checkpoint, if it has one.
  std::string path;
  bool overwrites = false;
  /// Runs once the state is there. What it does to the restored state among `initialized` is
  /// undone.
  std::function<Status()> initialize;
  /// The keys that `initialize` names, and those that the local initializer will.
  std::set<std::string> initialized, initializedLocally;
};

/// For a run that is not supervised: loads `state`, and initializes the rest. Returns the step at
/// which the caller had been, if that is recorded.
Result<std::optional<uint64_t>> restore(const StateClient &client, const proto::Entry &entry,
                                        const std::vector<proto::State> &state,
                                        const RestoreOptions &options);

} // namespace dtf

#endif // DTF_TRAINING_RESTORE_H
