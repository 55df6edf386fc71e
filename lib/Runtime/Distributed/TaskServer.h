#ifndef DTF_RUNTIME_DISTRIBUTED_TASKSERVER_H
#define DTF_RUNTIME_DISTRIBUTED_TASKSERVER_H

#include "../Transport/Network.h"

#include "dtf/Runtime/Task.h"

namespace dtf {

using NetworkMaker =
    std::function<Result<std::unique_ptr<Network>>(LinkListener &, const proto::Hello &self)>;

/// As `Task::start`, on any kind of network, or with a null maker on none.
Result<std::unique_ptr<Task>> startTask(TaskOptions options, const std::string &address,
                                        const NetworkMaker &makeNetwork);

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_TASKSERVER_H
