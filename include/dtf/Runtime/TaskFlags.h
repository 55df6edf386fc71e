// The settings that are both flags of dtf-run and options of the C interface.

#ifndef DTF_RUNTIME_TASKFLAGS_H
#define DTF_RUNTIME_TASKFLAGS_H

#include "dtf/Runtime/Task.h"
#include "dtf/Support/Flags.h"

namespace dtf {

void addLinkFlags(Flags &flags, LinkOptions &links);

/// With those of its links, but not its cluster or its place there.
void addTaskFlags(Flags &flags, TaskOptions &task);

} // namespace dtf

#endif // DTF_RUNTIME_TASKFLAGS_H
