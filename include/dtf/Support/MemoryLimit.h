// Linux grants more memory than it has, and kills the process that then uses it. So that a step
// fails instead, the pool of buffers keeps within a limit of its own.

#ifndef DTF_SUPPORT_MEMORYLIMIT_H
#define DTF_SUPPORT_MEMORYLIMIT_H

#include <cstdint>

namespace dtf {

/// By default, nine tenths of what the machine and the process's control group allow.
uint64_t memoryLimit();
void setMemoryLimit(uint64_t bytes);

/// What a buffer of this size counts against the limit: the pool rounds up.
uint64_t allocationSize(uint64_t bytes);

/// What the pool's buffers take now.
uint64_t memoryInUse();
/// The most that the pool's buffers have taken at once. With `restart`, it counts anew from now.
uint64_t peakMemory(bool restart = false);

} // namespace dtf

#endif // DTF_SUPPORT_MEMORYLIMIT_H
