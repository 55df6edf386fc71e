// What dividing a batch needs to know of a program.

#ifndef DTF_TRANSFORMS_PARALLEL_BATCH_H
#define DTF_TRANSFORMS_PARALLEL_BATCH_H

#include "Layouts.h"

#include "dtf/Transforms/Parallel/Options.h"

namespace dtf::parallel {

struct Batch {
  /// The tensors that bring it in, each with its axis.
  llvm::SmallVector<std::pair<mlir::Value, int64_t>> sources;
  /// Its rows: a number, or else a scalar.
  int64_t rows = Layout::kOpen;
  mlir::Value openRows;
};

/// Whether the entry takes a step of an optimizer.
bool trains(mlir::func::FuncOp entry);

/// Finds the tensors that `named` lists, or else the feeds whose first size is open. An entry that
/// neither trains nor has feeds need not have any.
mlir::FailureOr<Batch> findBatch(mlir::func::FuncOp entry, llvm::ArrayRef<BatchAxis> named);

/// Makes the sources share one size, which the run checks if it is open.
mlir::LogicalResult unifyRows(Batch &batch, unsigned numPieces);

/// Refuses the ops that mix rows, as far as `statistics` does. Returns the undivided ops that each
/// piece computes from its own statistics, and the reductions that give it those.
mlir::FailureOr<llvm::DenseSet<mlir::Operation *>>
checkRowMixing(mlir::func::FuncOp entry, const Layouts &layouts, BatchStatistics statistics);

/// Whether each replica can compute the op for itself.
bool canBeRepeated(mlir::Operation *op);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_BATCH_H
