#include "dtf/Support/MemoryLimit.h"

#include "dtf/Support/ControlGroups.h"

#include <sys/sysinfo.h>

#include <atomic>

namespace dtf {

static uint64_t findAllowance() {
  struct sysinfo machine{};
  uint64_t installed = sysinfo(&machine) == 0
                           ? (machine.totalram + machine.totalswap) * machine.mem_unit
                           : UINT64_MAX;
  return std::min(installed, readGroupLimits().memoryBytes.value_or(UINT64_MAX));
}

static std::atomic<uint64_t> &limit() {
  static std::atomic<uint64_t> bytes = findAllowance() / 10 * 9;
  return bytes;
}

uint64_t memoryLimit() { return limit(); }
void setMemoryLimit(uint64_t bytes) { limit() = bytes; }

} // namespace dtf
