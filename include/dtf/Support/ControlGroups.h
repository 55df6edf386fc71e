// What Linux's control groups, of either version, allow this process.

#ifndef DTF_SUPPORT_CONTROLGROUPS_H
#define DTF_SUPPORT_CONTROLGROUPS_H

#include <cstdint>
#include <optional>
#include <string>

namespace dtf {

/// The tightest of the process's own groups and their parents.
struct GroupLimits {
  std::optional<uint64_t> memoryBytes;
  /// CPU seconds in a second.
  std::optional<double> cores;
};

/// `root` is the folder that has `proc` and `sys`.
GroupLimits readGroupLimits(const std::string &root = "/");

/// How many threads can run at once: the cores of the calling thread's affinity, or the quota,
/// rounded up, if that is less.
int usableCores();

} // namespace dtf

#endif // DTF_SUPPORT_CONTROLGROUPS_H
