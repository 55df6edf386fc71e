#ifndef DTF_CONVERSION_LOOPNEST_H
#define DTF_CONVERSION_LOOPNEST_H

#include "Kernel.h"

namespace dtf {

/// Where a tensor's elements are.
struct Place {
  mlir::Value buffer;
  /// The buffer has only the row that is being computed.
  bool holdsOneRow = false;
};

/// What one `linalg.generic` computes.
struct NestStage {
  /// If it is not null, it is the first output. Outside a row, others like it may follow.
  ReduceOp reduce;
  llvm::SmallVector<std::pair<mlir::Value, Place>> outputs;
};

/// The row that a stage is confined to.
struct Row {
  /// Along all axes but the last.
  llvm::SmallVector<mlir::Value> indices;
  /// What earlier stages have computed.
  llvm::DenseMap<mlir::Value, Place> stored;
};

/// A step's size, as an index.
mlir::Value emitSize(mlir::ImplicitLocOpBuilder &builder, KernelFrame &frame,
                     const NestShapes &shapes, int64_t step);

/// Writes a stage, over all of the nest's space if `row` is null. Says whether it has a parallel
/// loop.
bool emitStage(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *nest, KernelFrame &frame,
               const NestShapes &shapes, const NestStage &stage, const Row *row);

} // namespace dtf

#endif // DTF_CONVERSION_LOOPNEST_H
