// Exporters write attention in pieces: a product, scales and masks, a softmax and another product,
// with transposes around them and copies of the heads that several share.

#include "Scores.h"

#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

struct RecognizeAttention : Pattern<MatmulOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(MatmulOp last, PatternRewriter &rewriter) const override {
    Value weights = last.getA();
    if (Operation *cast = weights.getDefiningOp();
        changesPrecision(cast, last.getType().getElementType()) && weights.hasOneUse() &&
        log.mayCombine(cast, last))
      weights = cast->getOperand(0);
    SmallVector<Operation *> guard = guardAgainstNaN(weights);
    auto softmax =
        (guard.empty() ? weights : guard.back()->getOperand(0)).getDefiningOp<SoftmaxOp>();
    if (last.getTransposeA() || !softmax || !weights.hasOneUse() ||
        !log.mayCombine(softmax, last) || !softmax.getResult().hasNUses(guard.empty() ? 1 : 3))
      return failure();
    ScorePath path = pathTo(softmax, log);
    if (path.empty())
      return failure();
    auto first = cast<MatmulOp>(path.front()->get().getDefiningOp());
    if (!haveHeads(first, last) ||
        first.getType().getElementType() != last.getType().getElementType())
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
    Value bias = biasAlong(path, rewriter, last, scale);
    bool isCausal = isCausalMask(bias, first);
    const Axes usual{0, 1, 2, 3};
    rewriter.replaceOp(
        last, createLike<AttentionOp>(rewriter, last, last.getType(), query, key,
                                      flipped(rewriter, last, last.getB(), last.getTransposeB()),
                                      isCausal ? Value() : bias, APFloat(scale), isCausal,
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

  static bool haveHeads(MatmulOp first, MatmulOp last) {
    std::array<Value, 4> tensors{first.getA(), last.getResult(), first.getB(), last.getB()};
    if (llvm::any_of(tensors, [](Value x) {
          return typeOf(x).getRank() != 4 || typeOf(x).getDimSize(1) < 1;
        }))
      return false;
    auto heads = [&](size_t index) { return typeOf(tensors[index]).getDimSize(1); };
    return heads(0) == heads(1) && heads(2) == heads(3);
  }
};

/// A size that a mask may have broadcast is read from the masked scores, which would keep those
/// alive. The second product's result has that size too.
struct ReadSizesFromResult : Pattern<MatmulOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(MatmulOp last, PatternRewriter &rewriter) const override {
    Operation *source = last.getA().getDefiningOp();
    if (changesPrecision(source, last.getType().getElementType()))
      source = source->getOperand(0).getDefiningOp();
    if (!isa_and_present<SoftmaxOp>(source))
      return failure();
    SmallVector<std::pair<DimOp, size_t>> readers;
    for (auto [axis, dim] : llvm::enumerate(Dims().shapeOf(last))) {
      if (dim.isKnown() || dim.axis < 0 ||
          !isa_and_present<AddOp, SelectOp>(dim.source.getDefiningOp()))
        continue;
      for (Operation *user : dim.source.getUsers())
        if (auto reader = dyn_cast<DimOp>(user);
            reader && std::cmp_equal(reader.getAxis(), dim.axis) && log.mayCombine(reader, last) &&
            last->isBeforeInBlock(reader))
          readers.emplace_back(reader, axis);
    }
    for (auto [reader, axis] : readers)
      rewriter.modifyOpInPlace(reader, [&] {
        reader.getInputMutable().assign(last);
        reader.setAxis(axis);
      });
    return success(!readers.empty());
  }
};

/// An einsum may give the scores transposed. The product of its operands in the other order does
/// not.
struct SwapFactors : Pattern<TransposeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    auto product = op.getInput().getDefiningOp<MatmulOp>();
    if (!product || !product->hasOneUse() || !op.getAxes().equals({0, 1, 3, 2}) ||
        product.getA().getType().getRank() != 4 || product.getB().getType().getRank() != 4 ||
        !asPlainTranspose(op) || !log.mayCombine(product, op))
      return failure();
    rewriter.replaceOp(op, createLike<MatmulOp>(rewriter, op, op.getType(), product.getB(),
                                                product.getA(), !product.getTransposeB(),
                                                !product.getTransposeA()));
    rewriter.eraseOp(product);
    return success();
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
  patterns
      .add<RecognizeAttention, ReadSizesFromResult, SwapFactors, AbsorbTransposes, AbsorbGroups>(
          patterns.getContext(), log);
}

} // namespace dtf::optimize
