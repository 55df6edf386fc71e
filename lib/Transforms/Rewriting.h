// Helpers that several passes share.

#ifndef DTF_TRANSFORMS_REWRITING_H
#define DTF_TRANSFORMS_REWRITING_H

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"

namespace dtf {

/// Calls `visit` on `block` and on the blocks of its control flow and functions, outer ones first.
void forEachScheduledBlock(mlir::Block &block, llvm::function_ref<void(mlir::Block &)> visit);

/// Changes the operands of `op`, and the uses of outside values in its regions.
void replaceInputs(mlir::Operation *op, llvm::function_ref<mlir::Value(mlir::Value)> replacement);

/// The ops of its own block whose results `op` uses, itself or in its regions.
llvm::SmallVector<mlir::Operation *> producersOf(mlir::Operation *op);

/// What the log of placements calls an op that has no node yet.
std::string nodeNameFor(mlir::Operation *op);
/// Whether the node is in use, and stands for one of a front end's and not for an op of the
/// dialect.
bool isImportedNode(NodeOp node);
/// Appends a `dtf.node` that describes `op` to `origin`.
NodeOp describeAsNode(OriginOp origin, mlir::Operation *op, llvm::StringRef name);

} // namespace dtf

#endif // DTF_TRANSFORMS_REWRITING_H
