#ifndef DTF_TRANSFORMS_GRADIENTS_ADJOINTS_H
#define DTF_TRANSFORMS_GRADIENTS_ADJOINTS_H

#include "dtf/Dialect/Expr.h"

namespace dtf::gradients {

/// Rows to be added to a tensor of zeros: the gradient of a gather, which stays small.
struct Rows {
  Expr indices, values;
};

/// What has flowed back to one value so far.
struct Adjoint {
  bool isZero() const { return !dense && sparse.empty(); }

  Expr dense;
  llvm::SmallVector<Rows, 0> sparse;
};

/// Reverse-mode differentiation of one block. Backward ops use forward values freely; where those
/// are inside a branch or a loop, they are then saved for the backward copy of it.
class Backward {
public:
  /// `active` are the values that depend on a source.
  Backward(ExprBuilder &builder, llvm::DenseSet<mlir::Value> &active, bool colocates)
      : builder(builder), active(active), colocates(colocates) {}

  /// For a region of an op in this block.
  Backward nested() const { return {builder, active, colocates}; }

  /// Goes back through the ops of `block` before `end`.
  void run(mlir::Block &block, mlir::Operation *end);

  bool isActive(mlir::Value value) const { return active.contains(value); }
  /// Each ignores a value that is not active.
  void add(mlir::Value value, Expr gradient);
  void add(mlir::Value value, const Adjoint &adjoint);

  /// Replaces a forward value, which is about to be erased.
  void replace(mlir::Value from, mlir::Value to);

  Adjoint adjointOf(mlir::Value value) const { return adjoints.lookup(value); }
  /// The adjoint as one tensor, of exactly the value's type or the type that it holds.
  Expr denseOf(mlir::Value value);

  ExprBuilder &builder;

private:
  Expr pin(Expr gradient, mlir::Type type);

  llvm::DenseSet<mlir::Value> &active;
  bool colocates;
  llvm::DenseMap<mlir::Value, Adjoint> adjoints;
};

/// The values before `end` in its block, and in the regions there, that depend on `sources`.
llvm::DenseSet<mlir::Value> findActive(mlir::Operation *end, mlir::ValueRange sources);
/// For an `op` in a branch or a loop: fails if `output` depends on a source through ops outside
/// that, whose share of the gradient would be missing.
void checkNothingOutside(ExprBuilder &builder, mlir::Operation *op, mlir::Value output,
                         mlir::ValueRange sources);

/// The type of a tensor's or a variable's gradient.
mlir::RankedTensorType gradientTypeOf(mlir::Value value);

/// Each adds to the adjoints of the op's inputs. The last two replace the op by one that saves
/// more.
void differentiateOp(Backward &backward, mlir::Operation *op);
void differentiateIf(Backward &backward, IfOp op);
void differentiateWhile(Backward &backward, WhileOp op);

/// Replaces the op by gradients and updates, and adds the slots' initial values to `init`.
/// Unless `quorum` is zero, the updates take the mean gradient of that many replicas.
void expandMinimize(MinimizeOp op, unsigned quorum,
                    llvm::function_ref<mlir::func::FuncOp(VariableOp)> init);

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_ADJOINTS_H
