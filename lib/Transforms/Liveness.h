#ifndef DTF_TRANSFORMS_LIVENESS_H
#define DTF_TRANSFORMS_LIVENESS_H

#include "Rewriting.h"

namespace dtf {

/// Finds what some roots need, value by value through branches and loops.
class Liveness {
public:
  void need(mlir::Operation *op);
  void need(mlir::Value value);
  /// Follows the needs so far to their sources.
  void propagate();

  bool isLive(mlir::Operation *op) const { return ops.contains(op); }
  bool isLive(mlir::Value value) const { return values.contains(value); }

  /// Erases the ops, branch results and loop values that are not live.
  void sweep(mlir::Block &block) const;

private:
  void followValue(mlir::Value value);
  void narrow(mlir::Operation *op) const;

  llvm::DenseSet<mlir::Operation *> ops;
  llvm::DenseSet<mlir::Value> values;
  llvm::SmallVector<mlir::Value> pending;
};

} // namespace dtf

#endif // DTF_TRANSFORMS_LIVENESS_H
