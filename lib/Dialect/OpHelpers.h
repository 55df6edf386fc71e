// What the op families' verifiers and folders share.

#ifndef DTF_DIALECT_OPHELPERS_H
#define DTF_DIALECT_OPHELPERS_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

namespace dtf {

using OptionalLocation = std::optional<mlir::Location>;

/// Infers the type to which all `operands` broadcast.
mlir::LogicalResult inferBroadcast(OptionalLocation location, mlir::ValueRange operands,
                                   mlir::Type element, llvm::SmallVectorImpl<mlir::Type> &types);
mlir::OpFoldResult foldElementwise(mlir::Operation *op, llvm::ArrayRef<mlir::Attribute> constants);

/// `value`, if it can replace the op's result: it has that type, and is on the op's device.
mlir::OpFoldResult forward(mlir::Operation *op, mlir::Value value);

/// Checks that `axes` are distinct and below `rank`.
mlir::LogicalResult checkAxes(OptionalLocation location, llvm::ArrayRef<int64_t> axes,
                              int64_t rank);
llvm::SmallVector<int64_t> dropAxes(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> axes);

/// Checks that `rows` may be the rows of `whole` at `indices`.
mlir::LogicalResult verifyRows(mlir::Operation *op, Combining combining,
                               mlir::RankedTensorType whole, mlir::Value indices, mlir::Value rows);

/// Checks that `values`, which `giver` gives, fit the types `wanted` of its parent's `role`.
mlir::LogicalResult verifyFlow(mlir::Operation *giver, mlir::ValueRange values,
                               mlir::TypeRange wanted, llvm::StringRef role);
/// As `verifyFlow`, for the `dtf.yield` that must end `region`.
mlir::LogicalResult verifyYield(mlir::Region &region, mlir::TypeRange wanted, llvm::StringRef role);

} // namespace dtf

#endif // DTF_DIALECT_OPHELPERS_H
