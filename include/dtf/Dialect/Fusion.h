#ifndef DTF_DIALECT_FUSION_H
#define DTF_DIALECT_FUSION_H

#include "dtf/Dialect/Dialect.h"

namespace dtf {

/// Whether the op only says which element of its input, or which index, each result element is.
bool isIndexing(mlir::Operation *op);

/// The tensor whose elements the loops of a `dtf.fusion` or a `dtf.update` run over.
mlir::Value iterationSpaceOf(mlir::Operation *nest);

/// What an op in a fused loop costs for each element, where an addition is 1.
int64_t costPerElement(mlir::Operation *op);

} // namespace dtf

#endif // DTF_DIALECT_FUSION_H
