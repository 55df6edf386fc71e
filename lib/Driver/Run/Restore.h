#ifndef DTF_DRIVER_RUN_RESTORE_H
#define DTF_DRIVER_RUN_RESTORE_H

#include "dtf/Training/Supervisor.h"

namespace dtf {

/// For a run that is not supervised: loads `state` from `--restore`, or else from the entry's own
/// checkpoint, if there is either. Returns the step at which the caller had been, if that is
/// recorded.
Result<std::optional<uint64_t>> restore(const StateClient &client, const proto::Entry &entry,
                                        const std::vector<proto::State> &state,
                                        const SupervisorOptions &options);

} // namespace dtf

#endif // DTF_DRIVER_RUN_RESTORE_H
