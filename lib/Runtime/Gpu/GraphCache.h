#ifndef DTF_RUNTIME_GPU_GRAPHCACHE_H
#define DTF_RUNTIME_GPU_GRAPHCACHE_H

#include "Commands.h"

#include <absl/container/flat_hash_set.h>

#include <set>

namespace dtf::gpu {

/// Issues a list of commands that comes a second time as one CUDA graph. Since the list holds every
/// address and size, a graph is right whenever it is found, whatever program the work came from.
/// Commands that do not depend on each other are parallel branches of it.
class GraphCache {
public:
  static constexpr size_t kFewestWorthAGraph = 3;

  /// Nothing else may use `recorder`.
  explicit GraphCache(Owned<Stream> recorder) : recorder(std::move(recorder)) {}

  /// Returns false, and issues nothing, unless it has a graph that the driver takes.
  bool replay(const Commands &commands, Stream stream);
  /// Must be called before any memory or code that the commands named is freed.
  void clear();

  /// Why graphs could not be made or launched.
  const std::set<std::string> &failures() const { return reasons; }

private:
  struct Known {
    Owned<GraphExec> graph;
    int attemptsLeft = 3;
  };

  Status record(const Commands &commands);
  Result<Owned<GraphExec>> capture(const Commands &commands);
  bool succeeds(const Status &status);

  Owned<Stream> recorder;
  /// The hashes of the lists that came once.
  absl::flat_hash_set<size_t> seen;
  absl::flat_hash_map<std::vector<uint64_t>, Known> graphs;
  std::set<std::string> reasons;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_GRAPHCACHE_H
