#ifndef DTF_RUNTIME_MEMORYGATE_H
#define DTF_RUNTIME_MEMORYGATE_H

#include "dtf/Runtime/Step.h"
#include "dtf/Support/MemoryLimit.h"

#include <algorithm>
#include <deque>

namespace dtf {

/// Lets a program's kernels work on large tensors side by side only while memory is plentiful.
/// After that they go one at a time, which is what the planner has counted on. No kernel blocks, so
/// a wait here always ends.
class MemoryGate {
public:
  /// Work on smaller ones need not pass.
  static constexpr uint64_t kLeastBytes = 1 << 20;

  struct Entrant {
    Call call;
    /// What it may add to the memory in use.
    uint64_t bytes = 0;
    JobRank rank;
  };

  /// If it returns false, a later `leave` lets the entrant in.
  bool enter(const Entrant &entrant) {
    std::scoped_lock lock(mutex);
    if (waiting.empty() && admit(entrant))
      return true;
    waiting.insert(std::ranges::find_if(waiting,
                                        [&](const Entrant &other) {
                                          return entrant.rank.line &&
                                                 entrant.rank.place < other.rank.place;
                                        }),
                   entrant);
    return false;
  }

  /// Returns those that are in now.
  std::vector<Entrant> leave(uint64_t bytes) {
    std::scoped_lock lock(mutex);
    claimed -= bytes;
    std::vector<Entrant> admitted;
    for (; !waiting.empty() && admit(waiting.front()); waiting.pop_front())
      admitted.push_back(waiting.front());
    return admitted;
  }

private:
  bool admit(const Entrant &entrant) {
    if (claimed > 0 && memoryInUse() + claimed + entrant.bytes > memoryLimit() / 2)
      return false;
    claimed += entrant.bytes;
    return true;
  }

  std::mutex mutex;
  uint64_t claimed = 0;
  std::deque<Entrant> waiting;
};

} // namespace dtf

#endif // DTF_RUNTIME_MEMORYGATE_H
