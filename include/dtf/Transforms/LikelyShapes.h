#ifndef DTF_TRANSFORMS_LIKELYSHAPES_H
#define DTF_TRANSFORMS_LIKELYSHAPES_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Transforms/Placement.h"

namespace dtf {

/// What the planner takes open dimensions to be. They follow from the named sizes and the shapes
/// of the feeds, as far as those tell. Otherwise a tensor's first counts as `openSize`, and any
/// other as 1.
class LikelyShapes {
public:
  /// An entry that is not partitioned yet, or all the partitions of one, lowered or not.
  LikelyShapes(llvm::ArrayRef<mlir::func::FuncOp> functions, const CostOptions &options);

  llvm::SmallVector<double> dimsOf(mlir::Value tensor) const;
  /// Of a tensor or a resource.
  double bytesOf(mlir::Value value) const;

  /// What carried state is taken to have grown to, unless its length is named in the options.
  static constexpr int64_t kCarriedLength = 256;
  /// Of the constants that the functions' steps read.
  double weightBytes = 0;

private:
  int64_t openSize;
  /// With dynamic sizes where nothing tells.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<int64_t, 4>> shapes;
};

} // namespace dtf

#endif // DTF_TRANSFORMS_LIKELYSHAPES_H
