#include "dtf/Support/ControlGroups.h"

#include "dtf/Support/Text.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace dtf {
namespace {

namespace fs = std::filesystem;

/// A place where a hierarchy shows. A container may see only the part from its own group down.
struct Mount {
  /// Empty for version 2.
  std::string controller;
  fs::path topGroup, folder;
};

constexpr std::array kControllers = {"cpu", "memory"};

bool lists(std::string_view commaSeparated, const std::string &item) {
  return std::ranges::count(strSplit(commaSeparated, ','), item) > 0;
}

/// The kernel writes spaces and backslashes in a mount's paths as `\ooo`.
std::string unescape(std::string path) {
  for (size_t i = path.find('\\'); i != std::string::npos && i + 3 < path.size();
       i = path.find('\\', i + 1))
    path.replace(i, 4, 1,
                 static_cast<char>(std::strtol(path.substr(i + 1, 3).c_str(), nullptr, 8)));
  return path;
}

std::vector<Mount> listMounts(const fs::path &root) {
  // A sandbox may show the files in their usual places without mounting a hierarchy there.
  std::vector<Mount> mounts{{"", "/", "/sys/fs/cgroup"}};
  for (const char *controller : kControllers)
    mounts.push_back({controller, "/", mounts[0].folder / controller});
  // A line is ID PARENT DEVICE TOP FOLDER OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS.
  std::ifstream lines(root / "proc/self/mountinfo");
  for (std::string line; std::getline(lines, line);) {
    std::vector<std::string> fields = strSplit(line, ' ');
    if (fields.size() < 10)
      continue;
    const std::string &type = fields[fields.size() - 3];
    if (type == "cgroup2")
      mounts.push_back({"", unescape(fields[3]), unescape(fields[4])});
    for (const char *controller : kControllers)
      if (type == "cgroup" && lists(fields.back(), controller))
        mounts.push_back({controller, unescape(fields[3]), unescape(fields[4])});
  }
  return mounts;
}

template <typename T>
void tighten(std::optional<T> &limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

/// Where there is no limit, a file says `max` or -1.
void readGroup(const fs::path &folder, const std::string &controller, GroupLimits &limits) {
  uint64_t bytes = 0;
  double quota = 0, period = 0;
  if (controller.empty()) {
    if (std::ifstream(folder / "memory.max") >> bytes)
      tighten(limits.memoryBytes, bytes);
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else if (controller == "cpu") {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  } else {
    if (std::ifstream(folder / "memory.limit_in_bytes") >> bytes)
      tighten(limits.memoryBytes, bytes);
    // This one knows of the parents that a container cannot see.
    std::ifstream figures(folder / "memory.stat");
    for (std::string name; figures >> name >> bytes;)
      if (name == "hierarchical_memory_limit")
        tighten(limits.memoryBytes, bytes);
  }
  if (quota > 0 && period > 0)
    tighten(limits.cores, quota / period);
}

} // namespace

GroupLimits readGroupLimits(const std::string &root) {
  std::vector<Mount> mounts = listMounts(root);
  std::vector<fs::path> visited;
  GroupLimits limits;
  // A line is ID:CONTROLLERS:GROUP, and the group may have colons of its own.
  std::ifstream lines(fs::path(root) / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    size_t first = line.find(':') + 1, second = line.find(':', first);
    for (const Mount &mount : mounts) {
      if (!lists(line.substr(first, second - first), mount.controller))
        continue;
      fs::path below = fs::path(line.substr(second + 1)).lexically_relative(mount.topGroup);
      if (below.empty() || *below.begin() == "..")
        continue;
      fs::path folder = root / mount.folder.relative_path();
      if (std::ranges::count(visited, folder / mount.controller / below) > 0)
        continue;
      visited.push_back(folder / mount.controller / below);
      readGroup(folder, mount.controller, limits);
      for (const fs::path &part : below)
        if (part != ".")
          readGroup(folder /= part, mount.controller, limits);
    }
  }
  return limits;
}

int usableCores() {
  // One set holds 1,024 cores, and the kernel refuses a mask that is too short for the machine.
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  double cores = CPU_COUNT_S(sizeof(mask), mask.data());
  cores = std::min(cores, std::ceil(readGroupLimits().cores.value_or(cores)));
  return std::max(1, static_cast<int>(cores));
}

} // namespace dtf
