// What the nodes that declare variables, queues, tables and accumulators call them.

#ifndef DTF_IMPORT_RESOURCES_H
#define DTF_IMPORT_RESOURCES_H

#include "Graph.h"

namespace dtf::import {

/// The resource's name in its container.
std::string sharedNameOf(const Node &node);
/// Its key in a task; nothing if the node declares no resource.
std::optional<std::string> sharedKeyOf(const Node &node);
/// For anything but a variable: whether each client has its own.
bool isPrivate(const Node &node);

} // namespace dtf::import

#endif // DTF_IMPORT_RESOURCES_H
