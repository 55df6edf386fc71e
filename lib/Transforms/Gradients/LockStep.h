// An optimizer's updates, and how replicas apply them as one.

#ifndef DTF_TRANSFORMS_GRADIENTS_LOCKSTEP_H
#define DTF_TRANSFORMS_GRADIENTS_LOCKSTEP_H

#include "dtf/Dialect/Gradients.h"

namespace dtf::gradients {

/// One variable's share of a `dtf.minimize`, before it is known whose gradient it takes.
struct PendingUpdate {
  /// The variable, and then its slots.
  llvm::SmallVector<mlir::Value> written;
  /// This replica's. The indices are null if it is dense.
  Rows gradient;
  /// Builds the update, and returns its token.
  std::function<mlir::Value(const Rows &gradient, mlir::ValueRange after)> apply;
};

/// All the rows as one list, in which each index occurs once.
Rows mergeRows(llvm::ArrayRef<Rows> parts);

/// Builds, in front of `op`, what applies the mean gradients of `quorum` replicas exactly once.
/// Returns the token for all of it.
mlir::Value applyInLockStep(ExprBuilder &builder, MinimizeOp op, unsigned quorum,
                            llvm::ArrayRef<PendingUpdate> updates);

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_LOCKSTEP_H
