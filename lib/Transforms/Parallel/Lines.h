// Along which axes an op can be computed piece by piece.

#ifndef DTF_TRANSFORMS_PARALLEL_LINES_H
#define DTF_TRANSFORMS_PARALLEL_LINES_H

#include "dtf/Dialect/Dims.h"

namespace dtf::parallel {

/// One axis as it runs through an op, as an index does through an einsum. The op on pieces of its
/// operands along the line gives that piece of its result, or else a term of a reduction.
struct Line {
  static constexpr int64_t kNone = -1;

  /// The axis of each operand. One that has none is needed whole.
  llvm::SmallVector<int64_t, 3> operands;
  /// `kNone` if the op reduces along the line.
  int64_t result = kNone;
  Reduction reduction = Reduction::Sum;
  /// An open size of an operand may turn out to be 1, and stand for all.
  bool broadcasts = false;

  bool reduces() const { return result == kNone; }
};

/// None for an op that can only be computed whole. Any other has one tensor result, its first.
llvm::SmallVector<Line> linesThrough(mlir::Operation *op, Dims &dims);

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_LINES_H
