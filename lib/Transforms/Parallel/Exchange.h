// How replicas exchange their gradients. As the batch is divided, they use parameter servers: they
// read each variable from its home, and send their gradients there. An all-reduce replaces that.

#ifndef DTF_TRANSFORMS_PARALLEL_EXCHANGE_H
#define DTF_TRANSFORMS_PARALLEL_EXCHANGE_H

#include "BatchDivider.h"

#include "dtf/Support/Cluster.h"

namespace dtf::parallel {

/// The variables that replicas could each keep a copy of, with all that their updates write.
struct Mirrorable {
  struct Variable {
    VariableOp op;
    /// In program order.
    llvm::SmallVector<mlir::Operation *> accesses;
    bool isRead = false, isWritten = false;
  };

  static Mirrorable find(mlir::func::FuncOp entry, const BatchDivider &divider);

  llvm::MapVector<mlir::StringAttr, Variable> variables;
};

/// Gives each replica its own copy of the variables, which it reads and updates.
void mirrorVariables(mlir::func::FuncOp entry, BatchDivider &divider, const Mirrorable &mirrorable);

/// Gives each replica its own copy of the sums that it uses. Sums travel together, in buckets.
void reduceAmongReplicas(mlir::func::FuncOp entry, BatchDivider &divider, int64_t bucketBytes);

/// The seconds that each way adds to a step. They are infinite if the variables would not fit.
struct ExchangeTimes {
  double parameterServers, allReduce;
};
ExchangeTimes predictExchange(const Cluster &cluster, const TaskId &caller,
                              llvm::ArrayRef<DeviceAttr> replicas, const Mirrorable &mirrorable,
                              int64_t bucketBytes);

/// The op that is scheduled for a use: the user, or the update that it is in.
inline mlir::Operation *scheduledFor(mlir::Operation *user) {
  return llvm::isa<UpdateOp>(user->getParentOp()) ? user->getParentOp() : user;
}

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_EXCHANGE_H
