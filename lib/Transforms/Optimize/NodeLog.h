#ifndef DTF_TRANSFORMS_OPTIMIZE_NODELOG_H
#define DTF_TRANSFORMS_OPTIMIZE_NODELOG_H

#include "dtf/Dialect/Annotations.h"

#include "llvm/ADT/StringSet.h"

namespace dtf::optimize {

/// Knows what the ops of an unplaced function ask of the placer. It listens to the rewriter, and
/// writes a `dtf.node` for each op that goes and has none, so that the log of placements is whole.
class NodeLog : public mlir::RewriterBase::Listener {
public:
  NodeLog(mlir::func::FuncOp function, std::function<bool(mlir::Operation *)> isKept);

  /// Whether a pattern may remove the op, or give its result another meaning.
  bool mayChange(mlir::Operation *op) const;
  /// Whether it asks for a device, or to share one.
  bool hasRequest(mlir::Operation *op) const { return requestOf(op) != Request(); }
  bool haveSameRequest(mlir::Operation *first, mlir::Operation *second) const {
    return requestOf(first) == requestOf(second);
  }
  /// Whether work may move between the two: both may change, in one block and under one request.
  bool mayCombine(mlir::Operation *first, mlir::Operation *second) const {
    return first->getBlock() == second->getBlock() && haveSameRequest(first, second) &&
           mayChange(first) && mayChange(second);
  }

  /// Gives `op` a node if it has none. Ops that are then built like it go wherever it goes.
  void giveNode(mlir::Operation *op);
  /// Drops the nodes of ops that were replaced by their like. Call it after the last rewrite.
  void finish();

  void notifyOperationInserted(mlir::Operation *op, mlir::OpBuilder::InsertPoint before) override;
  void notifyOperationErased(mlir::Operation *op) override;

private:
  struct Request {
    mlir::Attribute device, colocated, follows;
    bool operator==(const Request &) const = default;
  };

  NodeOp nodeOf(mlir::Operation *op) const;
  Request requestOf(mlir::Operation *op) const;
  NodeOp describe(mlir::Operation *op);

  mlir::func::FuncOp function;
  std::function<bool(mlir::Operation *)> isKept;
  bool isImported = false;
  llvm::DenseMap<mlir::StringAttr, NodeOp> nodes;
  /// Those of nodes and of groups, which a new node must not take.
  llvm::StringSet<> names;
  llvm::DenseSet<mlir::Operation *> created;
  llvm::DenseMap<std::pair<mlir::Location, mlir::OperationName>, NodeOp> removed;
};

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_NODELOG_H
