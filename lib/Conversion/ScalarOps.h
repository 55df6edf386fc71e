// What the dialect's ops mean for single elements, in `arith` and `math`.

#ifndef DTF_CONVERSION_SCALAROPS_H
#define DTF_CONVERSION_SCALAROPS_H

#include "dtf/Dialect/Tensors.h"

namespace dtf {

/// Between an element's `computedType` and its `storedType`.
mlir::Value toStored(mlir::ImplicitLocOpBuilder &builder, mlir::Value value);
mlir::Value fromStored(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type element);

/// `op` is elementwise, or a splat constant.
mlir::Value emitScalarOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                         mlir::ValueRange operands);
mlir::Value emitCast(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type from,
                     mlir::Type to);

/// The op that combines two stored elements of a reduction, and the value that it starts from.
mlir::Value emitCombiner(mlir::ImplicitLocOpBuilder &builder, ReduceOp op, mlir::Value total,
                         mlir::Value element);
mlir::Value emitNeutral(mlir::ImplicitLocOpBuilder &builder, ReduceOp op);

} // namespace dtf

#endif // DTF_CONVERSION_SCALAROPS_H
