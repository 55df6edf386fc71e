// Exporters write attention in pieces: a product, scales and masks, a softmax and another product,
// with transposes around them and copies of the heads that several share.

#include "Transposes.h"

#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

std::optional<double> scalarIn(Value value) {
  APFloat number(0.0);
  if (typeOf(value).getNumDynamicDims() > 0 || typeOf(value).getNumElements() != 1 ||
      !matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

/// For a product or a quotient with a positive constant: the other operand, and the factor.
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

struct RecognizeAttention : Pattern<MatmulOp> {
  using Pattern::Pattern;

  /// The uses that lead from the first product to the softmax.
  using Path = SmallVector<OpOperand *>;

  LogicalResult matchAndRewrite(MatmulOp last, PatternRewriter &rewriter) const override {
    Value weights = last.getA();
    SmallVector<Operation *> guard = guardAgainstNaN(weights);
    auto softmax =
        (guard.empty() ? weights : guard.back()->getOperand(0)).getDefiningOp<SoftmaxOp>();
    Path path;
    if (last.getTransposeA() || !softmax || !weights.hasOneUse() ||
        !log.mayCombine(softmax, last) || !softmax.getResult().hasNUses(guard.empty() ? 1 : 3) ||
        !findProduct(softmax->getOpOperand(0), last, path))
      return failure();
    auto first = cast<MatmulOp>(path.front()->get().getDefiningOp());
    if (!haveHeads(first, last))
      return failure();

    double scale = 1;
    auto operand = [&](Value x, bool flips) {
      if (auto scaling = asScaling(x.getDefiningOp());
          scaling && log.mayCombine(x.getDefiningOp(), last)) {
        x = scaling->first;
        scale *= scaling->second;
      }
      return flipped(rewriter, last, x, flips);
    };
    Value query = operand(first.getA(), first.getTransposeA()),
          key = operand(first.getB(), !first.getTransposeB());
    Value bias = biasAlong(ArrayRef(path).drop_back(), rewriter, last, scale);
    const Axes usual{0, 1, 2, 3};
    rewriter.replaceOp(
        last, createLike<AttentionOp>(rewriter, last, last.getType(), query, key,
                                      flipped(rewriter, last, last.getB(), last.getTransposeB()),
                                      bias, APFloat(scale), /*causal=*/false,
                                      /*quiet=*/!guard.empty(), usual, usual, usual, usual));
    return success();
  }

  static Value flipped(PatternRewriter &rewriter, Operation *model, Value x, bool flips) {
    const Axes axes{0, 1, 3, 2};
    return flips ? createLike<TransposeOp>(rewriter, model, permuted(typeOf(x), axes), x, axes) : x;
  }

  /// The select and the test of `isnan(x) ? 0 : x`; empty for anything else.
  static SmallVector<Operation *> guardAgainstNaN(Value weights) {
    auto choice = weights.getDefiningOp<SelectOp>();
    auto test = choice ? choice.getCondition().getDefiningOp<CompareOp>() : CompareOp();
    if (!test || test.getComparison() != Comparison::NotEqual || !test->hasOneUse() ||
        !llvm::all_equal<Value>({test.getLhs(), test.getRhs(), choice.getIfFalse()}) ||
        scalarIn(choice.getIfTrue()) != 0)
      return {};
    return {choice, test};
  }

  bool findProduct(OpOperand &use, Operation *last, Path &path, int depth = 0) const {
    constexpr int maxSteps = 5;
    // Adding any score to such a number leaves it as it is.
    constexpr double hiding = -1e30;
    Operation *op = use.get().getDefiningOp();
    if (!op || !op->hasOneUse() || depth > maxSteps || !log.mayCombine(op, last))
      return false;
    auto leadsOn = [&](OpOperand &own) {
      unsigned index = own.getOperandNumber();
      auto scaling = asScaling(op);
      bool fits = isa<AddOp>(op) || (scaling && scaling->first == own.get()) ||
                  (isa<SelectOp>(op) && index > 0 &&
                   scalarIn(op->getOperand(3 - index)).value_or(0) <= hiding);
      return fits && findProduct(own, last, path, depth + 1);
    };
    if (!isa<MatmulOp>(op) && llvm::none_of(op->getOpOperands(), leadsOn))
      return false;
    path.push_back(&use);
    return true;
  }

  static bool haveHeads(MatmulOp first, MatmulOp last) {
    std::array<Value, 4> tensors{first.getA(), last.getResult(), first.getB(), last.getB()};
    if (llvm::any_of(tensors, [](Value x) {
          return typeOf(x).getRank() != 4 || typeOf(x).getDimSize(1) < 1;
        }))
      return false;
    auto heads = [&](size_t index) { return typeOf(tensors[index]).getDimSize(1); };
    return heads(0) == heads(1) && heads(2) == heads(3);
  }

  /// Does the steps again without the product, which leaves what they add to it; or null.
  static Value biasAlong(ArrayRef<OpOperand *> steps, PatternRewriter &rewriter, Operation *model,
                         double &scale) {
    Value bias;
    for (OpOperand *use : steps) {
      Operation *step = use->getOwner();
      auto scaling = asScaling(step);
      scale *= scaling ? scaling->second : 1;
      if (!bias && !isa<SelectOp>(step)) {
        bias = scaling ? Value() : step->getOperand(1 - use->getOperandNumber());
        continue;
      }
      SmallVector<Value> operands(step->getOperands());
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
};

/// The op reads and writes its tensors in any order that keeps the depth last.
struct AbsorbTransposes : Pattern<AttentionOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(AttentionOp op, PatternRewriter &rewriter) const override {
    for (unsigned index : {0, 1, 2}) {
      Axes axes(op.axesOf(index));
      Value source = op->getOperand(index);
      while (TransposeOp transpose = asPlainTranspose(source.getDefiningOp())) {
        if (!log.mayCombine(transpose, op))
          break;
        source = transpose.getInput();
        axes = composed(transpose.getAxes(), axes);
        if (axes.back() != 3)
          continue;
        rewriter.modifyOpInPlace(op, [&] {
          op->setOperand(index, source);
          index == 0   ? op.setQueryAxes(axes)
          : index == 1 ? op.setKeyAxes(axes)
                       : op.setValueAxes(axes);
        });
        return success();
      }
    }
    TransposeOp after = op->hasOneUse() ? asPlainTranspose(*op->user_begin()) : TransposeOp();
    if (!after || after.getAxes().back() != 3 || !log.mayCombine(op, after))
      return failure();
    rewriter.modifyOpInPlace(op, [&] {
      op.setResultAxes(composed(inverseOf(after.getAxes()), op.getResultAxes()));
      op.getResult().setType(after.getType());
    });
    rewriter.replaceOp(after, op);
    return success();
  }
};

/// Keys and values that are repeated for the heads of a group are read where they are.
struct AbsorbGroups : Pattern<AttentionOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(AttentionOp op, PatternRewriter &rewriter) const override {
    Value key = groupsBehind(op, 1), value = groupsBehind(op, 2);
    if (!key || !value || typeOf(key).getDimSize(1) != typeOf(value).getDimSize(1))
      return failure();
    rewriter.modifyOpInPlace(op, [&] {
      op.getKeyMutable().assign(key);
      op.getValueMutable().assign(value);
    });
    return success();
  }

  /// Undoes `repeatGroups`; null if the operand is no such thing.
  Value groupsBehind(AttentionOp op, unsigned index) const {
    auto reshape = op->getOperand(index).getDefiningOp<ReshapeOp>();
    auto repeat = reshape ? reshape.getInput().getDefiningOp<BroadcastOp>() : BroadcastOp();
    auto expand = repeat ? repeat.getInput().getDefiningOp<ExpandDimsOp>() : ExpandDimsOp();
    if (!expand || expand.getAxes() != ArrayRef<int64_t>(2) || repeat.getType().getRank() != 5 ||
        expand.getType().getRank() != 5 || !llvm::is_sorted(op.axesOf(index)) ||
        !log.mayCombine(reshape, op) || !log.mayCombine(repeat, op))
      return {};
    Dims dims;
    SmallVector<Dim> groups = dims.shapeOf(expand.getInput()), repeated = dims.shapeOf(repeat);
    Dim sharing = repeated[2];
    repeated.erase(repeated.begin() + 2);
    if (repeated != groups || !groups[1].isKnown() || !sharing.isKnown())
      return {};
    groups[1].size *= sharing.size;
    return dims.shapeOf(reshape) == groups ? expand.getInput() : Value();
  }
};

} // namespace

void addAttentionPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<RecognizeAttention, AbsorbTransposes, AbsorbGroups>(patterns.getContext(), log);
}

} // namespace dtf::optimize
