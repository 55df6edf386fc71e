// Hooks ask for summaries and logs in the first step, and then only now and again. Each set of
// fetches would stall training for the compiler, so a step that fetches more stands in at first.

#ifndef DTF_COMPAT_STANDINS_H
#define DTF_COMPAT_STANDINS_H

#include "dtf/tensorflow_master.pb.h"

namespace dtf {

/// Whether `larger` has all fetches of `smaller`, and does nothing else that a script could notice.
/// They have the same feeds and targets, and their fetches are sorted.
bool mayStandIn(const master::Graph &graph, const master::CallableOptions &larger,
                const master::CallableOptions &smaller);

} // namespace dtf

#endif // DTF_COMPAT_STANDINS_H
