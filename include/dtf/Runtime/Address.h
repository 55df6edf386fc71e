#ifndef DTF_RUNTIME_ADDRESS_H
#define DTF_RUNTIME_ADDRESS_H

#include "dtf/Runtime/Links.h"
#include "dtf/Support/Cluster.h"

namespace dtf {

/// Fails, with the cause, if this process could not listen on `host:port`, or if other machines
/// could reach it there and `mayBePublic` does not allow that.
Status checkListenable(const std::string &address, bool mayBePublic);

/// Where the task whose address in `cluster` is `address` listens. Many systems map their own name
/// to loopback, though other machines know it by another number. Such a task takes every interface.
Result<std::string> chooseListenAddress(const std::string &address, const Cluster &cluster,
                                        const LinkOptions &links);

} // namespace dtf

#endif // DTF_RUNTIME_ADDRESS_H
