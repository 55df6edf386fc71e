// How a pass that is run too early says what it needs first.

#ifndef DTF_DIALECT_PASSORDER_H
#define DTF_DIALECT_PASSORDER_H

#include "mlir/Pass/Pass.h"

namespace dtf {

/// What a program is once some pass has run, in the order of the pipelines. Nothing in the program
/// records it: a stage is missing if an op is left that its pass would have changed.
enum class Stage : uint8_t {
  Inlined,
  Flattened,
  Differentiated,
  Ordered,
  Placed,
  /// Values are used only on their own device.
  Transferred,
  Partitioned,
  /// Each entry is partitioned, or has no devices at all.
  OnOneDevice,
  Decomposed,
  Fused,
  Offloaded,
  /// Fusions are launches of kernels.
  Launched,
  /// Offloaded launches are those of the GPU's kernels.
  GpuLaunched,
  /// The functions are kernels.
  InKernels,
  Vectorized,
  MathExpanded,
  InLlvm,
};

/// Fails, and names the pass to run first, unless a function or all those of a module have reached
/// the stages that `pass` needs. Only a module may be asked for `Inlined`.
mlir::LogicalResult checkOrder(llvm::StringRef pass, mlir::Operation *root,
                               std::initializer_list<Stage> needs);

/// The base of a pass that has `needs` in its `.td` file.
template <typename Op, Stage... Needs>
class OrderedPass : public mlir::OperationPass<Op> {
protected:
  explicit OrderedPass(mlir::TypeID id) : mlir::OperationPass<Op>(id) {}
  OrderedPass(const OrderedPass &) = default;

  /// The pass's work.
  virtual void runInOrder() = 0;

private:
  void runOnOperation() final {
    if (mlir::failed(checkOrder(this->getArgument(), this->getOperation(), {Needs...})))
      return this->signalPassFailure();
    runInOrder();
  }
};

} // namespace dtf

#endif // DTF_DIALECT_PASSORDER_H
