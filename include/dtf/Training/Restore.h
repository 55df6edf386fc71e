#ifndef DTF_TRAINING_RESTORE_H
#define DTF_TRAINING_RESTORE_H

#include "dtf/Training/StateClient.h"

namespace dtf {

/// For a run that is not supervised: loads `state` from the checkpoint at `path`, or if that is
/// empty from the entry's own, if it has one. Returns the step at which the caller had been, if
/// that is recorded.
Result<std::optional<uint64_t>> restore(const StateClient &client, const proto::Entry &entry,
                                        const std::vector<proto::State> &state,
                                        const std::string &path, bool overwrites);

} // namespace dtf

#endif // DTF_TRAINING_RESTORE_H
