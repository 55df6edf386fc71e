// What an op's `differentiate` works with.

#ifndef DTF_DIALECT_GRADIENTS_H
#define DTF_DIALECT_GRADIENTS_H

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

  /// The gradient of `x`, which is operand `index`, given the result `y` and its gradient `dy`.
  /// Null if that is zero.
  using Formula = llvm::function_ref<Expr(unsigned index, Expr x, Expr y, Expr dy)>;
  /// Adds to each active operand of an op with one result.
  void propagate(mlir::Operation *op, Formula formula);
  /// Fails, for an op that has no gradient.
  [[noreturn]] void refuse(mlir::Operation *op);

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

/// The type of a tensor's or a variable's gradient.
mlir::RankedTensorType gradientTypeOf(mlir::Value value);

} // namespace dtf::gradients

#endif // DTF_DIALECT_GRADIENTS_H
