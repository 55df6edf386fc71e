// Attributes that a session puts on a dequeue from a queue without shapes, and the importer reads.

#ifndef DTF_SUPPORT_QUEUERANKS_H
#define DTF_SUPPORT_QUEUERANKS_H

namespace dtf {

/// The node leaves the item in the queue, and gives the ranks of its components as one vector.
constexpr const char *kQueueProbeAttr = "_dtf_probes_ranks";
/// The ranks that such a node has found.
constexpr const char *kQueueRanksAttr = "_dtf_ranks";

} // namespace dtf

#endif // DTF_SUPPORT_QUEUERANKS_H
