// The types of the tensors at which a graph is cut.

#ifndef DTF_IMPORT_TENSORFLOW_FEEDTYPES_H
#define DTF_IMPORT_TENSORFLOW_FEEDTYPES_H

#include "Graph.h"

namespace dtf::import::tensorflow {

class FeedTypes {
public:
  explicit FeedTypes(const Graph &graph) : graph(graph) {}

  /// What the op's definition says. For a custom op, what the nodes that use the tensor tell.
  std::optional<tf::DataType> elementOf(const Edge &edge);

private:
  const Graph &graph;
  /// Filled when it is first needed.
  std::optional<std::map<Edge, tf::DataType>> toldByUsers;
};

/// Nothing if the node does not record the rank. `producer` is the version of the graph's format.
std::optional<Shape> declaredShapeOf(const Edge &edge, int producer);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_FEEDTYPES_H
