#ifndef DTF_FORMATS_EVENTS_GRAPH_H
#define DTF_FORMATS_EVENTS_GRAPH_H

#include "dtf/program.pb.h"
#include "dtf/tensorflow_logs.pb.h"

namespace dtf {

/// One node for each instruction. Those in a branch or a loop are in its name scope.
logs::Graph graphOf(const proto::Entry &entry);

} // namespace dtf

#endif // DTF_FORMATS_EVENTS_GRAPH_H
