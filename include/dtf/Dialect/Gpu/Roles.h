// What each op does in the partition of a GPU.

#ifndef DTF_DIALECT_GPU_ROLES_H
#define DTF_DIALECT_GPU_ROLES_H

#include "dtf/Dialect/Gpu/Dialect.h"

namespace dtf::gpu {

enum class Role : uint8_t {
  /// The GPU has an instruction for it, or for what it is lowered to.
  Kernel,
  /// It looks at no elements, and its result is where its first operand is.
  View,
  /// It looks at no elements, and hands on tensors from wherever they are.
  Carrier,
  /// The host does it for the GPU: it handles lists, sizes or handles.
  Host,
  /// It needs a CPU's partition.
  None,
};

Role roleOf(mlir::Operation *op);

/// Whether the op is in the partition of a GPU, or is such a partition.
bool isForGpu(mlir::Operation *op);

/// Whether the operand holds sizes or positions that the host must know to start the op.
bool isSize(mlir::OpOperand &operand);

/// Whether a team of a GPU's threads can hold each row of such a tensor in its registers.
bool rowsFitRegisters(mlir::RankedTensorType type);

/// Whether a GPU runs the op as it is, though a CPU needs it decomposed.
bool staysWhole(mlir::Operation *op);

} // namespace dtf::gpu

#endif // DTF_DIALECT_GPU_ROLES_H
