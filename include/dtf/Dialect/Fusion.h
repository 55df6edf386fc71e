#ifndef DTF_DIALECT_FUSION_H
#define DTF_DIALECT_FUSION_H

#include "dtf/Dialect/Dialect.h"

namespace dtf {

/// Whether the op only says which element of its input, or which index, each result element is.
inline bool isIndexing(mlir::Operation *op) { return op->hasTrait<MapsIndices>(); }

/// The tensor whose elements the loops of a `dtf.fusion` or a `dtf.update` run over.
mlir::Value iterationSpaceOf(mlir::Operation *nest);

/// Whether it is a fusion that makes several passes over each row, since it does more with a
/// reduction than yield it first, or beside others that share its pass.
bool goesByRows(mlir::Operation *nest);

/// Whether a GPU's one pass over a tensor can compute both.
bool canShareAPass(ReduceOp first, ReduceOp second);

/// Whether `body` reduces only along the last of `rank` axes, and uses those reductions and the
/// `local` values only in the row that they belong to.
bool keepsRowsApart(mlir::Block &body, mlir::ValueRange local, int64_t rank);

/// Whether a CPU can hand the result of `op` to the update in blocks, and so never store it. It is
/// then the product that gives the gradient of a dense layer's weights.
bool canFeedBlocks(mlir::Operation *op, UpdateOp update);

/// Whether the op can be part of a loop that runs as one native function: it is elementwise or
/// control flow, on scalars of numbers or bools.
bool fitsScalarLoop(mlir::Operation *op);

/// What an op in a fused loop costs for each element, where an addition is 1.
int64_t costPerElement(mlir::Operation *op);

namespace gpu {

/// Whether the op is in the partition of a GPU, or is such a partition.
bool isForGpu(mlir::Operation *op);

/// Whether a team of a GPU's threads can hold each row of such a tensor in its registers.
bool rowsFitRegisters(mlir::RankedTensorType type);

/// Whether a GPU's tensor cores can attend with keys and values of these types, in tiles.
bool attendsInTiles(mlir::RankedTensorType key, mlir::RankedTensorType value);

/// Whether teams of a GPU's threads can do so without the tensor cores.
bool attendsInTeams(mlir::RankedTensorType key, mlir::RankedTensorType value);

} // namespace gpu
} // namespace dtf

#endif // DTF_DIALECT_FUSION_H
