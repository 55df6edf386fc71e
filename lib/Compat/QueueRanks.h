// A queue without shapes may be filled by another program, so that nothing in a session's graph
// says what ranks its items have. The session then looks at the first item before it compiles a
// step.

#ifndef DTF_COMPAT_QUEUERANKS_H
#define DTF_COMPAT_QUEUERANKS_H

#include "CanonicalGraph.h"

#include "dtf/Support/Tensor.h"

namespace dtf {

/// A step that waits for an item, leaves it in its queue, and fetches the ranks of its components.
struct RankProbe {
  std::string dequeue;
  master::CallableOptions step;
};

/// One for each dequeue that `step` needs and whose ranks are unknown. Their nodes are added to
/// `graph`.
Result<std::vector<RankProbe>> addRankProbes(CanonicalGraph &graph,
                                             const master::CallableOptions &step);
/// Tells the compiler what a probe has fetched.
void noteRanks(CanonicalGraph &graph, const RankProbe &probe, const Tensor &ranks);

} // namespace dtf

#endif // DTF_COMPAT_QUEUERANKS_H
