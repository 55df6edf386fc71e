#include "Scores.h"

#include "dtf/Dialect/Dims.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace dtf::optimize {

std::optional<double> scalarIn(Value value) {
  APFloat number(0.0);
  if (typeOf(value).getNumDynamicDims() > 0 || typeOf(value).getNumElements() != 1 ||
      !matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

std::optional<std::pair<Value, double>> asScaling(Operation *op) {
  for (unsigned side : llvm::seq(isa_and_present<MulOp>(op)   ? 2U
                                 : isa_and_present<DivOp>(op) ? 1U
                                                              : 0U))
    if (std::optional<double> number = scalarIn(op->getOperand(1 - side));
        number > 0 && std::isfinite(*number) &&
        op->getOperand(side).getType() == op->getResult(0).getType())
      return std::pair(op->getOperand(side), isa<MulOp>(op) ? *number : 1 / *number);
  return std::nullopt;
}

bool changesPrecision(Operation *op, Type narrow) {
  if (!isa_and_present<CastOp>(op) || !isa<Float16Type, BFloat16Type>(narrow))
    return false;
  Type from = getElementTypeOrSelf(op->getOperand(0)), to = getElementTypeOrSelf(op->getResult(0));
  return (from == narrow && to.isF32()) || (from.isF32() && to == narrow);
}

static bool findProduct(OpOperand &use, Operation *last, const NodeLog &log, ScorePath &path,
                        int depth = 0) {
  constexpr int maxSteps = 6;
  Operation *op = use.get().getDefiningOp();
  if (!op || !op->hasOneUse() || depth > maxSteps || !log.mayCombine(op, last))
    return false;
  auto leadsOn = [&](OpOperand &own) {
    unsigned index = own.getOperandNumber();
    auto scaling = asScaling(op);
    bool fits = isa<AddOp>(op) || changesPrecision(op, getElementTypeOrSelf(own.get())) ||
                (scaling && scaling->first == own.get()) ||
                (isa<SelectOp>(op) && index > 0 &&
                 scalarIn(op->getOperand(3 - index)).value_or(0) <= kHiding);
    return fits && findProduct(own, last, log, path, depth + 1);
  };
  if (!isa<MatmulOp>(op) && llvm::none_of(op->getOpOperands(), leadsOn))
    return false;
  path.push_back(&use);
  return true;
}

ScorePath pathTo(SoftmaxOp softmax, const NodeLog &log) {
  ScorePath path;
  findProduct(softmax->getOpOperand(0), softmax, log, path);
  return path;
}

/// Keras spreads a mask over all scores, by an `and` with ones. This gives the mask before that.
static Value beforeSpreading(Value mask, PatternRewriter &rewriter, Operation *model) {
  if (auto broadcast = mask.getDefiningOp<BroadcastOp>())
    return beforeSpreading(broadcast.getInput(), rewriter, model);
  auto both = mask.getDefiningOp<AndOp>();
  if (!both)
    return mask;
  auto parts = llvm::map_to_vector(
      both->getOperands(), [&](Value part) { return beforeSpreading(part, rewriter, model); });
  for (unsigned side : {0, 1})
    if (matchPattern(parts[side], m_One()))
      return parts[1 - side];
  return llvm::equal(parts, both->getOperands())
             ? mask
             : createLike<AndOp>(rewriter, model, ValueRange(parts));
}

Value biasAlong(ArrayRef<OpOperand *> path, PatternRewriter &rewriter, Operation *model,
                double &scale) {
  Value bias;
  for (OpOperand *use : path.drop_back()) {
    Operation *step = use->getOwner();
    auto scaling = asScaling(step);
    scale *= scaling ? scaling->second : 1;
    if (!bias && !isa<SelectOp>(step)) {
      bias = scaling || isa<CastOp>(step) ? Value() : step->getOperand(1 - use->getOperandNumber());
      continue;
    }
    if (isa<CastOp>(step)) {
      bias = createLike<CastOp>(rewriter, model, typeOf(bias).clone(rewriter.getF32Type()), bias);
      continue;
    }
    SmallVector<Value> operands(step->getOperands());
    if (isa<SelectOp>(step) && Dims().haveSameShape(step->getResult(0), use->get()))
      operands[0] = beforeSpreading(operands[0], rewriter, model);
    operands[use->getOperandNumber()] =
        bias ? bias
             : ConstantOp::create(rewriter, step->getLoc(),
                                  cast<ElementsAttr>(rewriter.getZeroAttr(RankedTensorType::get(
                                      {}, typeOf(use->get()).getElementType()))));
    bias = llvm::TypeSwitch<Operation *, Value>(step).Case<AddOp, MulOp, DivOp, SelectOp>(
        [&]<typename Op>(Op) { return createLike<Op>(rewriter, model, ValueRange(operands)); });
  }
  if (!bias || typeOf(bias).getRank() == 4)
    return bias;
  return createLike<ExpandDimsOp>(rewriter, model, bias,
                                  llvm::to_vector(llvm::seq(4 - typeOf(bias).getRank())));
}

} // namespace dtf::optimize
