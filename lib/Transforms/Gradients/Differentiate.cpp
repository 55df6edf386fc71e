#include "Activity.h"
#include "Minimize.h"
#include "Round.h"
#include "UpdatePhase.h"

#include "dtf/Dialect/Gradients.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "dtf/Transforms/Passes.h.inc"

static void expandGradients(GradientsOp op, bool marks) {
  ExprBuilder builder(op);
  DenseSet<Value> active = gradients::findActive(builder, op, op.getOutput(), op.getSources());
  gradients::Backward backward(builder, active, op.getColocated());

  Expr output = builder(op.getOutput());
  backward.add(output, output.like(1).broadcast(output.shape()));
  backward.run(*op->getBlock(), op);
  op.replaceAllUsesWith(llvm::map_to_vector(op.getSources(), [&](Value source) -> Value {
    Expr gradient = backward.denseOf(source);
    return marks ? gradients::markGradient(gradient) : gradient;
  }));
  op.erase();
}

namespace {

struct DifferentiatePass : impl::DifferentiatePassBase<DifferentiatePass> {
  using Base::Base;
  void runInOrder() override {
    SmallVector<Operation *> requests;
    getOperation().walk([&](Operation *op) {
      if (isa<GradientsOp, MinimizeOp>(op))
        requests.push_back(op);
    });
    try {
      for (Operation *op : requests) {
        auto function = op->getParentOfType<func::FuncOp>();
        if (!function)
          ExprBuilder(op).fail("'", op->getName(), "' must be in a function");
        // All reads of a variable then add up.
        gradients::unifyHandles(function);
        if (auto minimize = dyn_cast<MinimizeOp>(op))
          gradients::expandMinimize(minimize, syncReplicas, [&](VariableOp owner) {
            return initializerOf(owner, minimize.getLoc());
          });
        else
          expandGradients(cast<GradientsOp>(op), syncReplicas > 0);
      }
    } catch (const InvalidOp &) {
      return signalPassFailure();
    }
    getOperation().walk([](StopGradientOp op) {
      ExprBuilder builder(op);
      op.replaceAllUsesWith(
          builder.emit<IdentityOp>(op.getType(), op.getInput(), ValueRange()).getResult());
      op.erase();
    });
  }

  /// Slots are initialized with their variable: by each worker if it is that worker's own.
  func::FuncOp initializerOf(VariableOp owner, Location user) {
    auto assignsOwner = [&](func::FuncOp function) {
      return function && function
                             .walk([&](AssignOp assign) {
                               auto variable = assign.getVariable().getDefiningOp<VariableOp>();
                               return variable && resourceKey(variable) == resourceKey(owner)
                                          ? WalkResult::interrupt()
                                          : WalkResult::advance();
                             })
                             .wasInterrupted();
    };
    auto init = getOperation().lookupSymbol<func::FuncOp>(kInitEntry);
    if (auto local = getOperation().lookupSymbol<func::FuncOp>(kLocalInitEntry);
        assignsOwner(local))
      return local;
    if (init && !init.isExternal())
      return init;
    emitError(user) << "the optimizer's slots need an entry 'init' to initialize them";
    throw InvalidOp();
  }
};

} // namespace
} // namespace dtf
