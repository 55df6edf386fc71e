#include "Approximations.h"

#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dtf/Target/Passes.h.inc"

/// If an approximation fails in any lane, the op itself is done after all, which calls the C
/// library.
static void replaceByApproximation(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto [value, fails] = approximate(builder, op);
  if (!value)
    return;
  if (fails) {
    if (isa<VectorType>(fails.getType()))
      fails = vector::ReductionOp::create(builder, vector::CombiningKind::OR, fails);
    value = scf::IfOp::create(
                builder, fails,
                [&](OpBuilder &inside, Location location) {
                  scf::YieldOp::create(inside, location, inside.clone(*op)->getResults());
                },
                [&](OpBuilder &inside, Location location) {
                  scf::YieldOp::create(inside, location, value);
                })
                .getResult(0);
  }
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

/// x86 has a maximum that gives its second operand for a NaN. Unlike LLVM's, this one does not put
/// the two zeros in order, which would take several more instructions.
static void replaceExtreme(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value x = op->getOperand(0);
  Value y = op->getOperand(1);
  if (matchPattern(x, m_Constant()))
    std::swap(x, y);
  auto loses = isa<arith::MaximumFOp>(op) ? arith::CmpFPredicate::OLT : arith::CmpFPredicate::OGT;
  Value extreme =
      arith::SelectOp::create(builder, arith::CmpFOp::create(builder, loses, x, y), y, x);
  Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, y, y);
  op->getResult(0).replaceAllUsesWith(arith::SelectOp::create(builder, isNan, y, extreme));
  op->erase();
}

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
    getOperation().walk([](Operation *op) {
      isa<arith::MaximumFOp, arith::MinimumFOp>(op) ? replaceExtreme(op)
                                                    : replaceByApproximation(op);
    });
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(
        patterns, [](StringRef name) { return name == math::LogOp::getOperationName(); });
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
