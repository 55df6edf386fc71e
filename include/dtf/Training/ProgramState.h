// What compiled entries say of the state that they use.

#ifndef DTF_TRAINING_PROGRAMSTATE_H
#define DTF_TRAINING_PROGRAMSTATE_H

#include "dtf/program.pb.h"

#include <set>
#include <span>
#include <vector>

namespace dtf {

/// What a checkpoint of a run should hold: all that `running` uses, and what else `entries` declare
/// on the ps tasks or beside that.
std::vector<proto::State> stateOf(const proto::Entry &running,
                                  const std::vector<const proto::Entry *> &entries);

/// The keys of the shared resources that the entries' instructions name.
std::set<std::string> keysNamedBy(std::span<const proto::Entry *const> entries);

/// Whether a step of the entry may change anything that outlives it.
bool changesState(const proto::Entry &entry);

} // namespace dtf

#endif // DTF_TRAINING_PROGRAMSTATE_H
