#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dtf/Target/Passes.h.inc"

/// Replaces a function of one operand by a call for each lane.
static void callLibrary(Operation *op, SymbolTable &symbols) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value input = op->getOperand(0);
  Type element = getElementTypeOrSelf(input);
  std::string name = (op->getName().stripDialect() + (element.isF32() ? "f" : "")).str();
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    callee = func::FuncOp::create(op->getLoc(), name, builder.getFunctionType(element, element));
    callee.setPrivate();
    symbols.insert(callee);
  }
  auto call = [&](Value lane) { return func::CallOp::create(builder, callee, lane).getResult(0); };
  Value result = isa<VectorType>(input.getType())
                     ? vector::FromElementsOp::create(
                           builder, input.getType(),
                           llvm::map_to_vector(
                               vector::ToElementsOp::create(builder, input).getResults(), call))
                     : call(input);
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

namespace {

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained({"math.exp", "math.log", "math.tanh", "math.erf"}, name);
    });
    // Not every host has library routines for bf16.
    arith::populateExpandBFloat16Patterns(patterns);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    getOperation().walk([&](Operation *op) {
      if (isa<math::ExpM1Op, math::Log1pOp, math::ErfOp, math::ErfcOp>(op))
        callLibrary(op, symbols);
    });
  }
};

} // namespace
} // namespace dtf
