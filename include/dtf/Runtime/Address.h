#ifndef DTF_RUNTIME_ADDRESS_H
#define DTF_RUNTIME_ADDRESS_H

#include "dtf/Support/Status.h"

namespace dtf {

/// Fails, with the cause, if this process could not listen on `host:port`, or if other machines
/// could reach it there and `insecure` does not allow that.
Status checkListenable(const std::string &address, bool insecure);

} // namespace dtf

#endif // DTF_RUNTIME_ADDRESS_H
