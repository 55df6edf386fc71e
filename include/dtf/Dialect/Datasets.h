// What passes ask of the ops of input pipelines.

#ifndef DTF_DIALECT_DATASETS_H
#define DTF_DIALECT_DATASETS_H

#include "dtf/Dialect/Dialect.h"

namespace dtf {

/// Of a dataset or an iterator; none for any other type.
llvm::ArrayRef<mlir::RankedTensorType> componentsOf(mlir::Type type);

/// Whether the op's result is a dataset or an iterator.
bool isPipelineOp(mlir::Operation *op);
/// Whether the op's regions are functions that an iterator calls, outside any step. Those are
/// placed as one with the op, and are otherwise compiled like any other block.
inline bool hasFunctions(mlir::Operation *op) {
  return op->getNumRegions() > 0 && isPipelineOp(op);
}

/// As `forEachScheduledOp`, and it looks into functions too.
void forEachExecutedOp(mlir::Block &block, llvm::function_ref<void(mlir::Operation *)> visit);

/// The op's operands. For one that takes a pipeline, also the resources that its functions use.
llvm::SmallVector<mlir::Value> operandsAndCapturedResourcesOf(mlir::Operation *op);

} // namespace dtf

#endif // DTF_DIALECT_DATASETS_H
