#ifndef DTF_RUNTIME_WEIGHTS_PROVIDER_H
#define DTF_RUNTIME_WEIGHTS_PROVIDER_H

#include "dtf/Runtime/Session.h"

namespace dtf {

/// Makes a session see to its entries' parameters. Each task first looks for its own in its memory,
/// its cache and its file system, and is then sent the rest, a few megabytes at a time.
std::unique_ptr<Session> withParameters(std::unique_ptr<Session> session);

} // namespace dtf

#endif // DTF_RUNTIME_WEIGHTS_PROVIDER_H
