#ifndef DTF_RUNTIME_GPU_GRAPHCACHE_H
#define DTF_RUNTIME_GPU_GRAPHCACHE_H

#include "Branches.h"

#include <absl/container/flat_hash_set.h>

#include <set>

namespace dtf::gpu {

/// Issues a list of commands that comes a second time as one CUDA graph. Since the list holds every
/// address and size, a graph is right whenever it is found, whatever program the work came from.
/// Commands that do not depend on each other are parallel branches of it.
///
/// Lists that keep coming with other addresses and sizes, as a decoder's do, share a graph whose
/// nodes are edited. That one is a chain, which is right for any addresses.
class GraphCache {
public:
  static constexpr size_t kFewestWorthAGraph = 3;

  /// Nothing else may use `recorder`.
  GraphCache(Context context, Owned<Stream> recorder)
      : context(context), recorder(std::move(recorder)) {}

  /// Returns false, and issues nothing, unless it has a graph that the driver takes.
  bool replay(const Commands &commands, Stream stream);
  /// Must be called before any memory or code that the commands named is freed.
  void clear();

  /// Why graphs could not be made or launched.
  const std::set<std::string> &failures() const { return reasons; }

private:
  using Words = std::vector<uint64_t>;

  struct Recording {
    /// An edit names a node of this one.
    Owned<Graph> source;
    Owned<GraphExec> graph;
    /// A library's call may become several nodes. These are the last ones of each command.
    std::vector<std::vector<GraphNode>> ends;
    /// What a chain does now.
    Words contents;
  };

  struct Known {
    std::optional<Recording> recording;
    int attemptsLeft = 3, timesSeen = 1;
  };

  /// Null if the words have not come before.
  Known *find(absl::flat_hash_map<Words, Known> &table, const Words &words);
  /// Whether it has a graph, or can get one.
  bool prepare(Known &known, const Commands &commands, bool asChain);
  bool replayEdited(const Commands &commands, Stream stream);
  Status record(const Commands &commands, std::span<const Placed> order, Recording &recording);
  Result<Recording> capture(const Commands &commands, std::span<const Placed> order);
  bool succeeds(const Status &status);

  Context context;
  Owned<Stream> recorder;
  /// The hashes of the lists and of the outlines that have come.
  absl::flat_hash_set<size_t> seen;
  /// By their lists, and by their outlines.
  absl::flat_hash_map<Words, Known> graphs, chains;
  std::set<std::string> reasons;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_GRAPHCACHE_H
