// Spreads a batch's commands over the parallel branches of a graph.

#ifndef DTF_RUNTIME_GPU_BRANCHES_H
#define DTF_RUNTIME_GPU_BRANCHES_H

#include "Commands.h"

namespace dtf::gpu {

struct Placed {
  size_t command;
  /// The commands that it waits for. All come earlier in the list.
  std::vector<size_t> after;
};

/// Forms three chains, in which commands whose accesses conflict keep their order. To give the
/// driver every freedom is slower than one chain alone, since it runs a wide graph badly.
std::vector<Placed> placeOnBranches(const Commands &commands);

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_BRANCHES_H
