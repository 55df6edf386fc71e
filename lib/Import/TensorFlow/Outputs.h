// The names and the types of a node's outputs. A graph leaves those to the definition of the op,
// which it does not hold.

#ifndef DTF_IMPORT_TENSORFLOW_OUTPUTS_H
#define DTF_IMPORT_TENSORFLOW_OUTPUTS_H

#include "Graph.h"

namespace dtf::import::tensorflow {

/// The output that a function calls `node:name:index`.
Result<int> findOutput(const Node &node, llvm::StringRef name, int index);

/// Nothing if the op is not one of TensorFlow's own, or if the node lacks the attribute that tells.
std::optional<tf::DataType> outputTypeOf(const Edge &edge);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OUTPUTS_H
