#ifndef DTF_COMPAT_RENAMEDSESSION_H
#define DTF_COMPAT_RENAMEDSESSION_H

#include "dtf/Runtime/Session.h"
#include "dtf/tensorflow_master.pb.h"

namespace dtf {

/// A session on the cluster that a client has sent, whose names may differ from those that the
/// tasks were started with. `target` is the address under which the client knows this task.
Result<std::unique_ptr<Session>> withCluster(std::unique_ptr<Session> session,
                                             const master::ClusterDef &sent,
                                             const std::string &target);

} // namespace dtf

#endif // DTF_COMPAT_RENAMEDSESSION_H
