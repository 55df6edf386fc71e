#include "Activity.h"
#include "Minimize.h"

#include "dtf/Dialect/Gradients.h"
#include "dtf/Support/Training.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "dtf/Transforms/Passes.h.inc"

/// Leaves one handle for each variable, outside all regions, so that all reads of it add up. The
/// others' requests stay, as declarations of their own.
static void unifyHandles(func::FuncOp function) {
  DenseMap<std::pair<StringAttr, Type>, VariableOp> first;

  function.walk([&](VariableOp variable) {
    VariableOp &known =
        first[{StringAttr::get(function.getContext(), resourceKey(variable)), variable.getType()}];
    if (known)
      return variable.replaceAllUsesWith(known.getResult());
    known = variable;
    if (variable->getBlock() != &function.front())
      variable->moveBefore(function.front().findAncestorOpInBlock(*variable));
  });
}

static void expandGradients(GradientsOp op) {
  ExprBuilder builder(op);
  DenseSet<Value> active = gradients::findActive(builder, op, op.getOutput(), op.getSources());
  gradients::Backward backward(builder, active, op.getColocated());

  Expr output = builder(op.getOutput());
  backward.add(output, output.like(1).broadcast(output.shape()));
  backward.run(*op->getBlock(), op);
  op.replaceAllUsesWith(llvm::map_to_vector(
      op.getSources(), [&](Value source) -> Value { return backward.denseOf(source); }));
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
    if (syncReplicas > 1 && llvm::none_of(requests, llvm::IsaPred<MinimizeOp>)) {
      emitError(getOperation().getLoc())
          << "--sync-replicas works through a 'dtf.minimize', but the program has none";
      return signalPassFailure();
    }
    try {
      for (Operation *op : requests) {
        auto function = op->getParentOfType<func::FuncOp>();
        if (!function)
          ExprBuilder(op).fail("'", op->getName(), "' must be in a function");
        unifyHandles(function);
        if (auto minimize = dyn_cast<MinimizeOp>(op))
          gradients::expandMinimize(minimize, syncReplicas, [&](VariableOp owner) {
            return initializerOf(owner, minimize.getLoc());
          });
        else
          expandGradients(cast<GradientsOp>(op));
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
