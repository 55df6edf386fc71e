#ifndef DTF_COMPAT_CANONICALGRAPH_H
#define DTF_COMPAT_CANONICALGRAPH_H

#include "dtf/Support/Status.h"
#include "dtf/tensorflow_master.pb.h"

#include <set>

namespace dtf {

/// Of `node`, `node:1` or `^node`.
std::string_view nodeNameOf(std::string_view input);

/// A session's graph, in a form that has the same bytes in each run of a script, so that the cache
/// knows it again. TensorFlow sends attributes and functions in an order that changes every time.
class CanonicalGraph {
public:
  /// Takes a serialised GraphDef, with more nodes. A failure changes nothing.
  Status add(const std::string &serialized);
  /// A GraphDef in which `step` does what it does in the graph that was sent.
  Result<std::string> serializeFor(const master::CallableOptions &step);
  void setAttribute(const std::string &node, const std::string &name,
                    const master::Graph::Attribute &value);
  const master::Graph &withoutLibrary() const { return graph; }

private:
  /// Without the library.
  master::Graph graph;
  /// Each addition comes with all functions again.
  std::set<std::string> functions;
  size_t nodeBytes = 0;
};

} // namespace dtf

#endif // DTF_COMPAT_CANONICALGRAPH_H
