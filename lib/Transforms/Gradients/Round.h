// A round of synchronous replicas has three phases. Each replica offers its gradients beside their
// variables. All meet, so that no variable changes before every gradient is safe. Then whichever
// replica is first at a variable updates it, and whichever is first after all of those counts the
// round.

#ifndef DTF_TRANSFORMS_GRADIENTS_ROUND_H
#define DTF_TRANSFORMS_GRADIENTS_ROUND_H

#include "dtf/Dialect/Expr.h"

#include "llvm/Support/SaveAndRestore.h"

namespace dtf::gradients {

/// The variable's colocation group, which it gets if it has none.
mlir::StringAttr groupBeside(VariableOp variable);

/// Leaves one handle for each variable, outside all regions. The others' requests stay, as
/// declarations of their own.
void unifyHandles(mlir::func::FuncOp function);

/// Builds the ops of one round. While it lives, the builder asks for no device.
class Round {
public:
  Round(ExprBuilder &builder, int64_t quorum)
      : quorum(quorum), builder(builder), restoreDevice(builder.device, DeviceAttr()),
        restoreGroup(builder.group) {}

  /// Further ops go beside `neighbour` too.
  mlir::Value declareMeeting(VariableOp neighbour, const std::string &name);
  /// The replicas meet beside `host`, once they have `arrived`. The round is named after
  /// `namesake`.
  void meet(VariableOp host, VariableOp namesake, mlir::ValueRange arrived);
  ClaimOp claim(mlir::Value meeting, mlir::TypeRange offers, mlir::ValueRange variables,
                mlir::ValueRange after, bool joins = false);
  /// Runs what `act` builds in the replica that has won `claim`. Both give a token.
  mlir::Value onceFor(ClaimOp claim, llvm::function_ref<mlir::Value()> act);
  /// Ends the round once all is `applied`, and adds 1 to `counter` unless that is null.
  mlir::Value count(mlir::ValueRange applied, mlir::Value counter);

  const int64_t quorum;
  /// Those that have met.
  mlir::Value replicas;

private:
  ExprBuilder &builder;
  llvm::SaveAndRestore<DeviceAttr> restoreDevice;
  llvm::SaveAndRestore<mlir::StringAttr> restoreGroup;
  VariableOp host;
  mlir::Value hall;
  std::string name;
};

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_ROUND_H
