// Tells the two halves of a training step apart: what a replica computes from its own data, and the
// updates of the variables.

#ifndef DTF_TRANSFORMS_GRADIENTS_UPDATEPHASE_H
#define DTF_TRANSFORMS_GRADIENTS_UPDATEPHASE_H

#include "dtf/Dialect/Expr.h"

#include "llvm/ADT/MapVector.h"

namespace dtf::gradients {

/// The same tensor, from an op whose name says that it is a gradient.
Expr markGradient(Expr gradient);
bool computesGradient(mlir::Operation *op);

/// How the replicas' values become one.
enum class Pooling : uint8_t {
  Mean,
  /// Rows of a sparse gradient: they are joined, and divided by the number of replicas.
  Rows,
  /// Their indices, which are only joined.
  Indices,
};

/// The ops that it speaks of are those of the entry's own block, with all that is in their regions.
class UpdatePhase {
public:
  /// Requires one handle for each variable. Throws `InvalidOp`.
  explicit UpdatePhase(mlir::func::FuncOp entry);

  /// Whether the op writes a variable, or uses one after a write to it.
  bool isStateful(mlir::Operation *op) const { return stateful.contains(op); }
  /// Whether the op waits for a write.
  bool isLate(mlir::Operation *op) const { return late.contains(op); }
  /// Whether replicas may differ in the value.
  bool varies(mlir::Value value) const { return varying.contains(value); }
  /// Whether the replicas can compute the value from pooled ones, without their own data.
  bool followsFromPooled(mlir::Value value) const { return derived.contains(value); }
  /// Whether it depends on what a written variable holds.
  bool dependsOnState(mlir::Value value) const { return fromState.contains(value); }
  /// The written variables that the op, or one in its regions, uses.
  llvm::SmallVector<VariableOp> variablesOf(mlir::Operation *op) const;

  llvm::SetVector<mlir::Operation *> writers;
  llvm::SetVector<VariableOp> written;
  /// The gradients and statistics, where they meet the updates.
  llvm::MapVector<mlir::Value, Pooling> pooled;

private:
  void followDependences(mlir::Block &block);
  void findPooled(mlir::Operation *write);
  void findDerived(mlir::Block &block);

  llvm::DenseSet<mlir::Operation *> stateful, late;
  llvm::DenseSet<mlir::Value> varying, derived, fromState;
};

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_UPDATEPHASE_H
