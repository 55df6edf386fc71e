#ifndef DTF_TRANSFORMS_PARTITIONING_DISTINCTIDS_H
#define DTF_TRANSFORMS_PARTITIONING_DISTINCTIDS_H

#include "dtf/Dialect/Annotations.h"

namespace dtf {

/// Rewrites the lookups in another task's tables, and the sums of their gradients, so that an id
/// which repeats travels once, and so does its row. Every op must be placed.
mlir::LogicalResult sendDistinctIds(mlir::func::FuncOp function);

} // namespace dtf

#endif // DTF_TRANSFORMS_PARTITIONING_DISTINCTIDS_H
