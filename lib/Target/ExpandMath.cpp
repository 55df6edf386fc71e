#include "Approximations.h"

#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/FormatVariadic.h"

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

/// Rounds f32 to the nearest bf16. Upstream's pattern ends in a select with a constant, which LLVM
/// turns into one on bf16, and then makes lane by lane.
static void replaceRoundingToBFloat(arith::TruncFOp op) {
  Value x = op.getIn();
  if (!getElementTypeOrSelf(x).isF32() || !getElementTypeOrSelf(op.getType()).isBF16())
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto withElements = [&](Type element) -> Type {
    auto vector = dyn_cast<VectorType>(x.getType());
    return vector ? vector.clone(element) : element;
  };
  Type words = withElements(builder.getI32Type());
  auto word = [&](int64_t value) {
    return createScalarOrSplatConstant(builder, op.getLoc(), words, value);
  };
  Value bits = arith::BitcastOp::create(builder, words, x);
  Value isOdd =
      arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, bits, word(16)), word(1));
  Value rounded =
      arith::AddIOp::create(builder, bits, arith::AddIOp::create(builder, isOdd, word(0x7fff)));
  Value quiet = arith::OrIOp::create(builder, bits, word(0x400000));
  Value chosen = arith::SelectOp::create(
      builder, arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, x, x), quiet, rounded);
  Value upper = arith::TruncIOp::create(builder, withElements(builder.getI16Type()),
                                        arith::ShRUIOp::create(builder, chosen, word(16)));
  op.replaceAllUsesWith(Value(arith::BitcastOp::create(builder, op.getType(), upper)));
  op.erase();
}

/// Whether the op becomes many instructions: a polynomial, a call or a division in each lane, or
/// the rounding to bf16.
static bool isBulky(Operation *op) {
  if (isa<arith::TruncFOp>(op))
    return getElementTypeOrSelf(op->getResult(0)).isBF16();
  if (isa<arith::RemFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return isa<VectorType>(op->getResult(0).getType());
  return isa<math::MathDialect>(op->getDialect()) &&
         !isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::SqrtOp, math::FmaOp,
              math::FloorOp, math::CeilOp, math::RoundEvenOp>(op);
}

static SmallVector<Operation *> bulkyOpsOf(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isBulky(op))
      ops.push_back(op);
  });
  return ops;
}

/// Replaces the op by a call of a private function, which all its likes share.
static void outline(Operation *op, SymbolTable &symbols) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type type = op->getResult(0).getType();
  auto vector = dyn_cast<VectorType>(type);
  std::string name =
      llvm::formatv("{0}.{1}{2}", op->getName(),
                    vector ? llvm::formatv("{0}x", vector.getNumElements()).str() : "",
                    getElementTypeOrSelf(type));
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    callee = func::FuncOp::create(op->getLoc(), name,
                                  builder.getFunctionType(op->getOperandTypes(), type));
    callee.setPrivate();
    symbols.insert(callee);
    auto inside = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), callee.addEntryBlock());
    Operation *copy = inside.clone(*op);
    copy->setOperands(callee.getArguments());
    func::ReturnOp::create(inside, copy->getResults());
  }
  op->replaceAllUsesWith(func::CallOp::create(builder, callee, op->getOperands()));
  op->erase();
}

/// A bulky op takes LLVM milliseconds each time that it is written out, and a call microseconds.
/// Calls cost the loop its registers, so they are for the kernels with the most, and only once a
/// module has very many.
static void outlineExcess(ArrayRef<func::FuncOp> kernels, SymbolTable &symbols) {
  constexpr size_t maxInlined = 512;
  auto all = llvm::map_to_vector(kernels, bulkyOpsOf);
  llvm::stable_sort(all, [](const auto &a, const auto &b) { return a.size() < b.size(); });
  size_t total = 0;
  for (const SmallVector<Operation *> &ops : all)
    if (total += ops.size(); total > maxInlined)
      for (Operation *op : ops)
        outline(op, symbols);
}

namespace {

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runInOrder() override {
    SymbolTable symbols(getOperation());
    auto kernels = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    outlineExcess(kernels, symbols);
    getOperation().walk([](Operation *op) {
      isa<arith::MaximumFOp, arith::MinimumFOp>(op) ? replaceExtreme(op)
                                                    : replaceByApproximation(op);
    });
    getOperation().walk(replaceRoundingToBFloat);
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(
        patterns, [](StringRef name) { return name == math::LogOp::getOperationName(); });
    // Not every host has library routines for bf16.
    arith::populateExpandBFloat16Patterns(patterns);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      return signalPassFailure();
    // What is left of the functions calls the library for each lane, so one call more is free.
    for (func::FuncOp kernel : kernels)
      for (Operation *op : bulkyOpsOf(kernel))
        if (isa<VectorType>(op->getResult(0).getType()) &&
            isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
          outline(op, symbols);
    getOperation().walk([&](Operation *op) {
      if (isa<math::ExpM1Op, math::Log1pOp, math::ErfOp, math::ErfcOp>(op))
        callLibrary(op, symbols);
    });
  }
};

} // namespace
} // namespace dtf
