#include "dtf/Support/MemoryLimit.h"

#include <sys/sysinfo.h>

#include <atomic>
#include <filesystem>
#include <fstream>

namespace dtf {

static uint64_t findAllowance() {
  struct sysinfo machine{};
  uint64_t least = sysinfo(&machine) == 0
                       ? (machine.totalram + machine.totalswap) * machine.mem_unit
                       : UINT64_MAX;
  // Each line is ID:CONTROLLERS:PATH, and version 2 names no controllers. A parent's limit holds
  // too.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    bool isUnified = line.starts_with("0::");
    if (!isUnified && line.find(":memory:") == std::string::npos)
      continue;
    std::filesystem::path root = isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    std::filesystem::path group;
    for (const std::filesystem::path &part :
         std::filesystem::path(line.substr(line.rfind(':') + 1))) {
      group /= part.relative_path();
      if (uint64_t limit = 0;
          std::ifstream(root / group / (isUnified ? "memory.max" : "memory.limit_in_bytes")) >>
          limit)
        least = std::min(least, limit);
    }
  }
  return least;
}

static std::atomic<uint64_t> &limit() {
  static std::atomic<uint64_t> bytes = findAllowance() / 10 * 9;
  return bytes;
}

uint64_t memoryLimit() { return limit(); }
void setMemoryLimit(uint64_t bytes) { limit() = bytes; }

} // namespace dtf
