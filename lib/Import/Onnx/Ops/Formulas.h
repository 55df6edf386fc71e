// What the formulas of several families of ops have in common.

#ifndef DTF_IMPORT_ONNX_OPS_FORMULAS_H
#define DTF_IMPORT_ONNX_OPS_FORMULAS_H

#include "../Converter.h"

namespace dtf::import::onnx {

/// Formulas of several steps take 16-bit floats to f32, and round only their result.
Expr widen(Expr x);
/// As `Expr::to`, but a constant of one value stays a constant.
Expr converted(Expr x, mlir::Type element);
/// A constant of one element as a scalar, if that leaves its broadcast with `other` as it is.
Expr asScalarBeside(Expr x, Expr other);
/// The value of a float constant whose elements are all alike.
std::optional<double> splatRealOf(Expr x);
/// Whether constants alone decide it, within a few ops.
bool isFromConstants(mlir::Value value);

Integers axesFrom(int64_t first, int64_t rank);
/// Lays a vector along one axis of a tensor of `rank`. A scalar stays one.
Expr along(Expr vector, int64_t axis, int64_t rank);
/// 0, 1, 2 and so on as i64.
inline Expr upTo(Expr count) { return count.builder().iota(count, count.builder().getI64Type()); }
/// Declares a size that the op requires. If it is open, that is checked when the step runs.
Expr withSize(Expr x, int64_t axis, int64_t size);
/// With this size along one axis, and that of `x` along the others.
Exprs shapeWith(Expr x, int64_t axis, Expr size);
/// Replaces `count` axes from `first` on by these sizes.
Expr regroup(Expr x, int64_t first, int64_t count, llvm::ArrayRef<Expr> sizes);
Expr sliceOf(Expr x, int64_t axis, int64_t start, int64_t size);
/// A negative amount cuts elements off.
Expr padAlong(Expr x, int64_t axis, Expr before, Expr after, Expr filler);

inline Expr both(Expr first, Expr second) { return apply<AndOp>(first, second); }
inline Expr clamp(Expr x, Expr low, Expr high) {
  return apply<MinimumOp>(apply<MaximumOp>(x, low), high);
}
/// Whether it is in [0, limit).
Expr isIndexBelow(Expr index, Expr limit);
/// Counts negative indices from `size`, as i64.
Expr wrapped(Expr indices, Expr size);
/// Likewise, and fails the step unless they are then below it.
Expr checkedIndices(NodeContext &node, Expr indices, Expr size);

/// As NumPy's `matmul`, which also takes vectors.
Expr matmul(Expr a, Expr b, bool transposesA = false, bool transposesB = false);
/// For `SoftmaxOp` or `LogSoftmaxOp`.
template <typename Op>
Expr normalizeAlong(Expr x, int64_t axis) {
  return apply<Op>(x.moveAxes(axis, 1, x.rank() - 1)).moveAxes(x.rank() - 1, 1, axis);
}

Expr gelu(Expr x, bool isApproximate);
Expr softplus(Expr x);
/// An activation that an attribute names, with the parameters that it takes from `next`. That gets
/// 0 for alpha or 1 for beta, and the default.
Expr activate(NodeContext &node, llvm::StringRef name, Expr x,
              llvm::function_ref<double(int which, double fallback)> next);

/// A layer normalization over `axes`, in f32 at least. One that `isRms` subtracts no mean.
struct Normalized {
  Normalized(Expr x, llvm::ArrayRef<int64_t> axes, double epsilon, bool isRms = false);

  /// Both may be null.
  Expr scaled(Expr scale, Expr bias) const;

  Expr mean, variance, inverseDeviation, value;
  mlir::Type element;
};

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_OPS_FORMULAS_H
