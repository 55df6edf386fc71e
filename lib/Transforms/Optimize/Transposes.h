#ifndef DTF_TRANSFORMS_OPTIMIZE_TRANSPOSES_H
#define DTF_TRANSFORMS_OPTIMIZE_TRANSPOSES_H

#include "Patterns.h"

namespace dtf::optimize {

/// As in `dtf.transpose`: result axis i is input axis `axes[i]`.
using Axes = llvm::SmallVector<int64_t>;

/// The permutation that does `first` and then `second`.
Axes composed(llvm::ArrayRef<int64_t> first, llvm::ArrayRef<int64_t> second);

// These take a tensor of a lower rank as broadcasting does, with sizes of 1 in front.
mlir::RankedTensorType permuted(mlir::RankedTensorType type, llvm::ArrayRef<int64_t> axes);
/// False if only axes of size 1 change their places.
bool movesElements(mlir::RankedTensorType type, llvm::ArrayRef<int64_t> axes);
/// Transposes `input` by the cheapest ops, which are built like `model`.
mlir::Value permute(mlir::RewriterBase &rewriter, mlir::Operation *model, mlir::Value input,
                    llvm::ArrayRef<int64_t> axes);

/// Null unless `op` is a transpose that declares just the type that its input implies. Any other
/// also checks sizes as it runs.
TransposeOp asPlainTranspose(mlir::Operation *op);

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_TRANSPOSES_H
