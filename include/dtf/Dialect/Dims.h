#ifndef DTF_DIALECT_DIMS_H
#define DTF_DIALECT_DIMS_H

#include "dtf/Dialect/Tensors.h"

namespace dtf {

/// Where a dimension's size first comes from. Dimensions with equal sources have equal sizes.
struct Dim {
  /// Dynamic unless the size is known.
  int64_t size = mlir::ShapedType::kDynamic;
  /// If it is not: a tensor and its axis, or a scalar that holds the size and -1.
  mlir::Value source;
  int64_t axis = -1;

  bool isKnown() const { return !source; }
  bool operator==(const Dim &) const = default;
};

/// Traces open dimensions back through ops. It remembers values, so it must not outlive any.
class Dims {
public:
  Dim of(mlir::Value tensor, int64_t axis);
  /// The dimension whose size a scalar holds.
  Dim heldBy(mlir::Value scalar);

  llvm::SmallVector<Dim> shapeOf(mlir::Value tensor);
  bool haveSameShape(mlir::Value left, mlir::Value right) {
    return shapeOf(left) == shapeOf(right);
  }

private:
  std::optional<Dim> trace(const SizeRule &rule);

  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Dim> known;
  int depth = 0;
};

/// For an op that only moves, adds or drops axes: the input axis behind each result axis, or -1 for
/// a new one. A reduction counts too.
llvm::SmallVector<int64_t> inputAxesOf(mlir::Operation *op);

} // namespace dtf

#endif // DTF_DIALECT_DIMS_H
