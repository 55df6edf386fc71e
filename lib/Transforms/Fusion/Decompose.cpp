#include "dtf/Dialect/Datasets.h"
#include "dtf/Dialect/Expr.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "dtf/Transforms/Passes.h.inc"

static void decompose(Operation *op) {
  auto decomposable = dyn_cast<DecomposableOpInterface>(op);
  if (!decomposable)
    return;
  ExprBuilder builder(op);
  Value result = decomposable.decompose(builder);
  if (!result)
    return;
  if (auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType()))
    result =
        builder.typed<IdentityOp>(type, builder(result).to(type.getElementType()), ValueRange());
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

namespace {

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runInOrder() override {
    try {
      if (!getOperation().isExternal())
        forEachExecutedOp(getOperation().front(), decompose);
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace dtf
