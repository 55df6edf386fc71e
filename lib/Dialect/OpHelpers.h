// What the op families' verifiers, folders and answers to passes share.

#ifndef DTF_DIALECT_OPHELPERS_H
#define DTF_DIALECT_OPHELPERS_H

#include "dtf/Dialect/Gradients.h"

namespace dtf {

using gradients::Backward;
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

inline bool takesFloats(mlir::Operation *op) {
  return llvm::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(op->getOperand(0)));
}

std::optional<OperandCheck> checkOfDivisor(mlir::RankedTensorType type);
ShardingRule shardingOfDraw(RandomOpInterface draw);

// A product and its fused form have these in common.
SizeRule sizeOfProduct(mlir::Operation *op, int64_t axis, bool transposesA, bool transposesB);
SizeRule sizeOfConvolution(WindowOpInterface op, int64_t axis);

/// Sums of 16-bit floats are made in f32.
Expr widened(Expr x);
/// The runtime computes in four element types. This builds an op on any other in a wider one, and
/// otherwise gives null.
Expr inWideType(mlir::Operation *op, ExprBuilder &builder);

} // namespace dtf

#endif // DTF_DIALECT_OPHELPERS_H
