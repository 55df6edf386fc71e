// Which tensors and ops of a function are divided, given some that are.

#ifndef DTF_TRANSFORMS_PARALLEL_LAYOUTS_H
#define DTF_TRANSFORMS_PARALLEL_LAYOUTS_H

#include "dtf/Dialect/Dims.h"

namespace dtf::parallel {

/// How a tensor is cut into N pieces. Its axis is seen as `units` equal runs, and piece i begins
/// with run floor(i * units / N), unless the divider has other shares. So the cuts stay in place
/// when a reshape merges axes.
struct Layout {
  /// The units are the rows of a batch, which only the run knows.
  static constexpr int64_t kOpen = mlir::ShapedType::kDynamic;

  /// For an axis of `size`, in as few units as give the same cuts.
  static Layout along(int64_t axis, int64_t size, int64_t numPieces) {
    return {axis, size != kOpen && size % numPieces == 0 ? numPieces : size};
  }

  int64_t axis = 0, units = 0;

  auto operator<=>(const Layout &) const = default;
};

/// How an op is divided.
struct Division {
  Factor factor;
  int64_t units = 0;
};

class Layouts {
public:
  /// Why an op would be divided: an operand is, or all who use its result want pieces.
  enum class Cause : uint8_t { Operand, Users };
  using Policy = llvm::function_ref<bool(mlir::Operation *, const Factor &, Cause)>;

  void set(mlir::Value value, Layout layout) { layouts[value] = layout; }
  void want(mlir::OpOperand &use, Layout layout) { wanted[&use] = layout; }
  /// Returns whether the units fit all the tensors that the factor runs through.
  bool divide(mlir::Operation *op, const Factor &factor, int64_t units);
  /// Returns whether the op has a factor for that axis of its result.
  bool divideAlong(mlir::Operation *op, Layout result);
  /// Divides all the ops that follow from the above, as far as `policy` allows.
  void propagate(mlir::Block &block, Policy policy);

  std::optional<Layout> of(mlir::Value value) const;
  /// Null for an op that is computed whole.
  const Division *divisionOf(mlir::Operation *op) const;
  /// Whether an operand is divided along another axis than the factor's.
  bool crosses(mlir::Operation *op, const Factor &factor) const;

  Dims dims;

private:
  bool followOperands(mlir::Operation *op, Policy policy);
  bool followBranches(IfOp branch);
  bool followUsers(mlir::Operation *op, Policy policy);

  llvm::DenseMap<mlir::Value, Layout> layouts;
  llvm::DenseMap<mlir::OpOperand *, Layout> wanted;
  llvm::DenseMap<mlir::Operation *, Division> divisions;
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_LAYOUTS_H
