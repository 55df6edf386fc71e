// What each op does in the partition of a GPU.

#ifndef DTF_DIALECT_GPU_ROLES_H
#define DTF_DIALECT_GPU_ROLES_H

#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Gpu/Dialect.h"

namespace dtf::gpu {

/// What the op says, unless it is offloaded already or is given lists.
Role roleOf(mlir::Operation *op);

/// Whether the operand holds sizes or positions that the host must know to start the op.
bool isSize(mlir::OpOperand &operand);

} // namespace dtf::gpu

#endif // DTF_DIALECT_GPU_ROLES_H
