// The settings that are both flags of dtf-run and options of the C interface.

#ifndef DTF_RUNTIME_TASKFLAGS_H
#define DTF_RUNTIME_TASKFLAGS_H

#include "dtf/Runtime/Task.h"
#include "dtf/Support/Flags.h"

namespace dtf {

void addLinkFlags(Flags &flags, LinkOptions &links);

/// With those of its links, but not its cluster or its place there.
void addTaskFlags(Flags &flags, TaskOptions &task);

/// The names and values that give another task the same settings, but not the same addresses.
std::vector<std::pair<std::string, std::string>> settingsOf(const LinkOptions &links);
std::vector<std::pair<std::string, std::string>> settingsOf(const TaskOptions &task);

} // namespace dtf

#endif // DTF_RUNTIME_TASKFLAGS_H
