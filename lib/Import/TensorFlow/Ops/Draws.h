#ifndef DTF_IMPORT_TENSORFLOW_OPS_DRAWS_H
#define DTF_IMPORT_TENSORFLOW_OPS_DRAWS_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

/// The key of a dtf draw, for the two seeds of a stateless op in input `index`.
Expr keyFromSeeds(NodeContext &node, size_t index);

/// From `key`, or if that is null, from the node's own stream.
Expr drawUniform(NodeContext &node, llvm::ArrayRef<Expr> shape, mlir::Type element, Expr key);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_DRAWS_H
