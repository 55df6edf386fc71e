// List scheduling, by rough times of an H100.

#include "Branches.h"

#include <algorithm>

namespace dtf::gpu {
namespace {

constexpr size_t kNumBranches = 3;
// Times are in nanoseconds.
constexpr int64_t kLeastTime = 1200, kCrossingTime = 1000, kBytesPerTime = 2000;

class Scheduler {
public:
  explicit Scheduler(const Commands &commands) : nodes(commands.size()) {
    for (size_t later = 0; later < nodes.size(); ++later) {
      for (const Access &access : commands.accessesOf(later))
        nodes[later].bytes += static_cast<int64_t>(access.bytes);
      findDependencies(commands, later);
      if (nodes[later].awaited.empty())
        ready.push_back(later);
    }
    for (size_t command = nodes.size(); command-- > 0;) {
      Node &node = nodes[command];
      for (size_t user : node.users)
        node.timeToEnd = std::max(node.timeToEnd, nodes[user].timeToEnd);
      node.timeToEnd += node.time();
    }
  }

  std::vector<Placed> run() {
    std::vector<Placed> placed;
    while (!ready.empty()) {
      Choice best{INT64_MAX};
      for (size_t command : ready)
        for (size_t branch = 0; branch < kNumBranches; ++branch)
          best = std::min(best, choiceOf(command, branch));
      placed.push_back(place(best));
    }
    return placed;
  }

private:
  /// For each branch, how many of its commands have surely ended.
  using Progress = std::array<size_t, kNumBranches>;

  struct Node {
    int64_t time() const { return kLeastTime + (bytes / kBytesPerTime); }

    int64_t bytes = 0, timeToEnd = 0, end = 0;
    std::vector<size_t> awaited, users;
    size_t numAwaitedPlaced = 0, branch = 0;
    /// When it ends.
    Progress progress{};
  };

  /// The least is the best: the earliest start, and then the longest way to the end.
  struct Choice {
    auto operator<=>(const Choice &) const = default;

    int64_t start, priority = 0;
    size_t command = 0, branch = 0;
  };

  /// Leaves out what `later` waits for through another command.
  void findDependencies(const Commands &commands, size_t later) {
    auto conflictsWithLater = [&](const Access &access) {
      return std::ranges::any_of(commands.accessesOf(later),
                                 std::bind_front(&Access::conflictsWith, &access));
    };
    std::vector<bool> isBefore(later);
    for (size_t earlier = later; earlier-- > 0;) {
      if (!isBefore[earlier]) {
        if (std::ranges::none_of(commands.accessesOf(earlier), conflictsWithLater))
          continue;
        nodes[later].awaited.push_back(earlier);
        nodes[earlier].users.push_back(later);
      }
      for (size_t before : nodes[earlier].awaited)
        isBefore[before] = true;
    }
  }

  Choice choiceOf(size_t command, size_t branch) const {
    const Node &node = nodes[command];
    int64_t start = branches[branch].empty() ? 0 : nodes[branches[branch].back()].end;
    for (size_t awaited : node.awaited)
      start = std::max(start,
                       nodes[awaited].end + (nodes[awaited].branch == branch ? 0 : kCrossingTime));
    return {start, -node.timeToEnd, command, branch};
  }

  Placed place(const Choice &choice) {
    Node &node = nodes[choice.command];
    std::vector<size_t> &own = branches[choice.branch];
    std::vector<size_t> candidates = node.awaited;
    if (!own.empty())
      candidates.insert(candidates.begin(), own.back());
    Placed placed{choice.command};
    for (size_t awaited : candidates) {
      const Node &before = nodes[awaited];
      auto implies = [&](size_t other) {
        return other != awaited &&
               nodes[other].progress[before.branch] >= before.progress[before.branch];
      };
      if (std::ranges::none_of(candidates, implies) &&
          std::ranges::count(placed.after, awaited) == 0)
        placed.after.push_back(awaited);
      std::ranges::transform(node.progress, before.progress, node.progress.begin(),
                             std::ranges::max);
    }
    own.push_back(choice.command);
    node.branch = choice.branch;
    node.progress[node.branch] = own.size();
    node.end = choice.start + node.time();
    std::erase(ready, choice.command);
    for (size_t user : node.users)
      if (++nodes[user].numAwaitedPlaced == nodes[user].awaited.size())
        ready.push_back(user);
    return placed;
  }

  std::vector<Node> nodes;
  std::vector<size_t> ready;
  std::array<std::vector<size_t>, kNumBranches> branches;
};

} // namespace

std::vector<Placed> placeOnBranches(const Commands &commands) { return Scheduler(commands).run(); }

} // namespace dtf::gpu
