// A graph records types as attributes of ops, each in its own way, and some ops record none.

#ifndef DTF_IMPORT_FEEDTYPES_H
#define DTF_IMPORT_FEEDTYPES_H

#include "Graph.h"

#include "dtf/Support/Tensor.h"

namespace dtf::import {

/// The element type of a tensor, as far as its node tells.
std::optional<tf::DataType> producedElementOf(const Edge &edge);
/// The same, or else as far as the nodes that use it tell.
std::optional<tf::DataType> elementOf(const Graph &graph, const Edge &edge);

/// The shape that an input pipeline's node lists for a tensor; null if it lists none.
const tf::TensorShapeProto *listedShapeOf(const Edge &edge);

} // namespace dtf::import

#endif // DTF_IMPORT_FEEDTYPES_H
