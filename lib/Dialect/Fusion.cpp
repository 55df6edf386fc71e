#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

bool isIndexing(Operation *op) {
  return isa<BroadcastOp, ExpandDimsOp, SqueezeOp, TransposeOp, IotaOp>(op);
}

Value iterationSpaceOf(Operation *nest) {
  Block &body = nest->getRegion(0).front();
  if (isa<UpdateOp>(nest))
    return body.getArgument(0);
  Operation *root =
      isa<YieldOp>(body.back()) ? body.back().getOperand(0).getDefiningOp() : &body.back();
  return isa<ReduceOp>(root) ? root->getOperand(0) : root->getResult(0);
}

int64_t costPerElement(Operation *op) {
  if (isa<TransposeOp>(op))
    return 4;
  if (isIndexing(op) || isa<ConstantOp, YieldOp>(op))
    return 0;
  // These call the C library for each element.
  if (isa<SinOp, CosOp, TanOp, AsinOp, AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, PowOp, ErfcOp,
          Expm1Op, Log1pOp, RemOp, FloorModOp>(op))
    return 64;
  if (isa<ExpOp, LogOp, TanhOp, SigmoidOp, ErfOp>(op))
    return 8;
  return isa<DivOp, FloorDivOp, SqrtOp>(op) ? 4 : 1;
}

} // namespace dtf
