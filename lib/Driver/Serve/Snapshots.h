// A server runs from its own copy of the model. It can then give a restarted task the same weights,
// whatever has become of the files, and it never loads the compiler: a child process does that.

#ifndef DTF_DRIVER_SERVE_SNAPSHOTS_H
#define DTF_DRIVER_SERVE_SNAPSHOTS_H

#include "ServeFlags.h"

namespace dtf {

/// One for each entry. `task` is the address of the task that will call them, or empty for one that
/// is alone. The child prints what is wrong with a program.
Result<std::vector<serving::Snapshot>>
takeSnapshots(const ServeFlags &flags, const std::string &task, const std::stop_token &stop);

/// What that child does.
Status writeSnapshot(ServeFlags &flags);

} // namespace dtf

#endif // DTF_DRIVER_SERVE_SNAPSHOTS_H
