#include "dtf/Dialect/Fusion.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {

bool isIndexing(Operation *op) {
  return isa<BroadcastOp, ExpandDimsOp, SqueezeOp, TransposeOp, IotaOp>(op);
}

Value iterationSpaceOf(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  if (isa<UpdateOp>(nest))
    return body.getArgument(0);
  if (auto reductions = body.getOps<ReduceOp>(); !reductions.empty())
    return (*reductions.begin()).getInput();
  return isa<YieldOp>(body.back()) ? body.back().getOperand(0) : body.back().getResult(0);
}

bool goesByRows(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  return llvm::any_of(body.getOps<ReduceOp>(), [&](ReduceOp op) {
    return !op->hasOneUse() || *op->user_begin() != &body.back() || body.back().getOperand(0) != op;
  });
}

bool keepsRowsApart(Block &body, ValueRange given, int64_t rank) {
  DenseSet<Value> local(given.begin(), given.end());
  for (Operation &op : body.without_terminator()) {
    auto used =
        llvm::filter_to_vector(op.getOperands(), [&](Value x) { return local.contains(x); });
    if (used.empty() && !isa<ReduceOp>(op))
      continue;
    int64_t own = typeOf(op.getResult(0)).getRank();
    bool isAligned = (op.hasTrait<Elementwise>() || isa<BroadcastOp>(op)) &&
                     llvm::all_of(used, [&](Value x) { return typeOf(x).getRank() == own; });
    if (isa<ReduceOp, SqueezeOp, ExpandDimsOp>(op))
      isAligned =
          op.getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef() == ArrayRef<int64_t>(rank - 1) &&
          own == (isa<ExpandDimsOp>(op) ? rank : rank - 1);
    if (!isAligned)
      return false;
    local.insert(op.getResult(0));
  }
  return true;
}

bool fitsScalarLoop(Operation *op) {
  auto isScalar = [](Type type) {
    TensorType tensor = toTensorType(type);
    return isPlain(tensor.element) && tensor.dims.empty();
  };
  return (op->hasTrait<Elementwise>() ||
          isa<ConstantOp, UndefinedOp, IfOp, WhileOp, YieldOp, ConditionOp>(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

int64_t costPerElement(Operation *op) {
  if (isa<TransposeOp>(op))
    return 4;
  if (isIndexing(op) || isa<ConstantOp, YieldOp>(op))
    return 0;
  if (isa<SinOp, CosOp, PowOp, Expm1Op, Log1pOp>(op) &&
      getElementTypeOrSelf(op->getResult(0)).isF32())
    return 16;
  // These call the C library for each element.
  if (isa<SinOp, CosOp, TanOp, AsinOp, AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, PowOp, ErfcOp,
          Expm1Op, Log1pOp, RemOp, FloorModOp>(op))
    return 64;
  if (isa<ExpOp, LogOp, TanhOp, SigmoidOp, ErfOp>(op))
    return 8;
  return isa<DivOp, FloorDivOp, SqrtOp>(op) ? 4 : 1;
}

} // namespace dtf
