// What the nodes that declare variables, queues, tables and accumulators call them.

#ifndef DTF_IMPORT_TENSORFLOW_RESOURCES_H
#define DTF_IMPORT_TENSORFLOW_RESOURCES_H

#include "Graph.h"

namespace dtf::import::tensorflow {

/// What `scopeResources` notes on a node: its name. For a constant table also the name under which
/// graphs without an initializer find a copy; whether its initializer has any keys; and whether
/// another model may have filled it, since its name says nothing of its contents.
constexpr const char *kScopedNameAttr = "_dtf_name";
constexpr const char *kPublicNameAttr = "_dtf_public_name";
constexpr const char *kHasKeysAttr = "_dtf_has_keys";
constexpr const char *kMayClashAttr = "_dtf_may_clash";

/// The resource's name in its container.
std::string sharedNameOf(const Node &node);
/// Its key in a task; nothing if the node declares no resource.
std::optional<std::string> sharedKeyOf(const Node &node);
/// The node that declares the resource at `edge`, past loops and branches; null if there is none.
const Node *resourceBehind(const Edge &edge);
/// For anything but a variable: whether each client has its own.
bool isPrivate(const Node &node);
/// Whether the node has no name for its resource but its own.
bool isAnonymous(const Node &node);
inline bool isIterator(const Node &node) {
  return node.op() == "Iterator" || node.op() == "IteratorV2" || node.op() == "OneShotIterator";
}
/// Whether it declares a table that only its initializer changes.
inline bool isConstantTable(const Node &node) {
  return node.op() == "HashTable" || node.op() == "HashTableV2";
}

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_RESOURCES_H
