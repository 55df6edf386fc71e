// In a training step, the weights P of attention also go to the ops of its gradient:
//
//   dV = transpose(P) dO     dP = dO transpose(V)     dS = P (dP - sum(P dP))
//   dQ = scale dS K          dK = scale transpose(dS) Q
//
// Where nothing else needs P or dS, neither has to be written out.

#include "Scores.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// A batch of matrices, as a transpose of some tensor.
struct Matrices {
  bool operator==(const Matrices &) const = default;

  Matrices flipped() const { return {source, composed(axes, {0, 1, 3, 2})}; }
  RankedTensorType type() const { return permuted(typeOf(source), axes); }

  Value source;
  Axes axes;
};

/// A product, seen with one of its operands on the left.
struct ProductWith {
  MatmulOp op;
  /// That operand is transposed.
  bool transposes;
  Matrices other;
  /// The op gives the transpose of this product.
  bool isFlipped;
};

/// All the ops of one attention and its gradient.
class TrainedAttention {
public:
  TrainedAttention(SoftmaxOp softmax, const NodeLog &log) : softmax(softmax), log(log) {}

  bool match() {
    path = softmax.getType().getRank() == 4 ? pathTo(softmax, log) : ScorePath();
    if (path.empty() || !matchSelect())
      return false;
    auto first = cast<MatmulOp>(path.front()->get().getDefiningOp());
    if (!hasRank4(first))
      return false;
    element = first.getType().getElementType();
    operands[0] = matricesOf(first.getA(), first.getTransposeA());
    operands[1] = matricesOf(first.getB(), !first.getTransposeB());
    for (OpOperand *use : path)
      if (auto scaling = asScaling(use->getOwner()))
        scale *= scaling->second;

    SmallVector<Operation *> multiplications;
    for (OpOperand *use : usesOf(softmax)) {
      if (std::optional<ProductWith> product = productOf(*use))
        products.emplace_back(product->transposes ? 2 : kForward, *product);
      else if (isa<MulOp>(use->getOwner()) && log.mayCombine(use->getOwner(), softmax))
        multiplications.push_back(use->getOwner());
      else
        return false;
    }
    return multiplications.size() == 2 &&
           (matchScoreGradient(multiplications[0], multiplications[1]) ||
            matchScoreGradient(multiplications[1], multiplications[0])) &&
           productsFit();
  }

  void rewrite(PatternRewriter &rewriter) {
    double unused = 1;
    rewriter.setInsertionPoint(softmax);
    Value bias = biasAlong(path, rewriter, softmax, unused);
    bool isCausal = isCausalMask(bias, path.front()->get());
    bias = isCausal ? Value() : bias;
    // The ops need the depth last. All of them get the same operands, so that they can be merged.
    for (Matrices &operand : operands) {
      if (operand.axes.back() == 3)
        continue;
      rewriter.setInsertionPointAfterValue(operand.source);
      operand = {permute(rewriter, softmax, operand.source, operand.axes), {0, 1, 2, 3}};
    }
    auto &[query, key, value, gradient] = operands;
    Value blindShare = hiding && bias ? setBlindQueriesApart(rewriter, bias) : Value();
    for (auto &[index, product] : products) {
      rewriter.setInsertionPoint(product.op);
      Matrices result{{}, index == kForward ? Axes{0, 1, 2, 3} : operands[index].axes};
      if (index == kForward)
        result.source = createLike<AttentionOp>(
            rewriter, product.op, gradient.type(), query.source, key.source, value.source, bias,
            APFloat(scale), isCausal, false, query.axes, key.axes, value.axes, result.axes);
      else
        result.source =
            createLike<AttentionGradientOp>(rewriter, product.op, operands[index].source.getType(),
                                            query.source, key.source, value.source, gradient.source,
                                            bias, int64_t{index}, APFloat(scale), isCausal, false,
                                            query.axes, key.axes, value.axes, gradient.axes)
                .getResult(0);
      if (index == 2 && blindShare)
        result.source = createLike<AddOp>(rewriter, product.op, result.source, blindShare);
      result = product.isFlipped ? result.flipped() : result;
      Value replacement = permute(rewriter, product.op, result.source, result.axes);
      if (replacement.getType() != product.op.getType())
        replacement = createLike<IdentityOp>(rewriter, product.op, product.op.getType(),
                                             replacement, ValueRange());
      rewriter.replaceOp(product.op, replacement);
    }
  }

private:
  static constexpr unsigned kForward = 3;

  /// A select may hide keys if it is the only mask, comes last, and puts in a finite number.
  bool matchSelect() {
    auto steps = llvm::map_to_vector(ArrayRef(path).drop_back(), std::mem_fn(&OpOperand::getOwner));
    if (llvm::none_of(steps, llvm::IsaPred<SelectOp>))
      return true;
    hiding = path.end()[-2];
    Operation *select = steps.pop_back_val();
    return isa<SelectOp>(select) && llvm::none_of(steps, llvm::IsaPred<SelectOp, AddOp>) &&
           std::isfinite(*scalarIn(select->getOperand(3 - hiding->getOperandNumber())));
  }

  /// Whether the use is the gradient of that select.
  bool passesSelect(OpOperand &use) const {
    auto select = dyn_cast<SelectOp>(use.getOwner());
    return select && hiding && use.getOperandNumber() == hiding->getOperandNumber() &&
           pastCopies(select.getCondition()) == pastCopies(hiding->getOwner()->getOperand(0)) &&
           scalarIn(select->getOperand(3 - use.getOperandNumber())) == 0 &&
           log.mayCombine(select, softmax);
  }

  /// A query that sees no key has even weights P, but its dS is 0. So this clears its dO, and
  /// returns what dV then lacks, which is the same for each key.
  Value setBlindQueriesApart(PatternRewriter &rewriter, Value bias) {
    auto &[query, key, value, gradient] = operands;
    Operation *first = softmax->getBlock()->getTerminator();
    for (auto &[index, product] : products)
      if (index != kForward && product.op->isBeforeInBlock(first))
        first = product.op;
    rewriter.setInsertionPoint(first);
    auto reduce = [&](Reduction reduction, Value x, int64_t axis) -> Value {
      return createLike<ExpandDimsOp>(
          rewriter, softmax, createLike<ReduceOp>(rewriter, softmax, reduction, x, axis), axis);
    };
    auto scalar = RankedTensorType::get({}, softmax.getType().getElementType());
    auto zeroLike = [&](Value x) -> Value {
      return ConstantOp::create(
          rewriter, softmax.getLoc(),
          cast<ElementsAttr>(rewriter.getZeroAttr(scalar.clone(getElementTypeOrSelf(x)))));
    };
    auto convert = [&](Value x, Type to) -> Value {
      return getElementTypeOrSelf(x) == to
                 ? x
                 : createLike<CastOp>(rewriter, softmax, typeOf(x).clone(to), x);
    };
    Value zero = zeroLike(gradient.source);
    Value sees = permute(rewriter, softmax,
                         createLike<CompareOp>(rewriter, softmax, Comparison::Equal,
                                               reduce(Reduction::Max, bias, 3), zeroLike(bias)),
                         inverseOf(gradient.axes));
    Value blind = createLike<SelectOp>(rewriter, softmax, sees, zero, gradient.source);
    gradient.source = createLike<SelectOp>(rewriter, softmax, sees, gradient.source, zero);
    Value keys = createLike<CastOp>(rewriter, softmax, scalar,
                                    createLike<DimOp>(rewriter, softmax, key.source, key.axes[2]));
    Value sum = reduce(Reduction::Sum, convert(blind, scalar.getElementType()), gradient.axes[2]);
    Value share = convert(createLike<DivOp>(rewriter, softmax, sum, keys), element);
    return permute(rewriter, softmax, share, composed(gradient.axes, inverseOf(value.axes)));
  }

  static bool hasRank4(MatmulOp op) {
    return op.getA().getType().getRank() == 4 && op.getB().getType().getRank() == 4;
  }

  bool isPlainCopy(Operation *op) const {
    return isa_and_present<IdentityOp>(op) && op->getNumOperands() == 1 &&
           op->getOperand(0).getType() == op->getResult(0).getType() && log.mayCombine(op, softmax);
  }

  Value pastCopies(Value x) const {
    while (isPlainCopy(x.getDefiningOp()))
      x = x.getDefiningOp()->getOperand(0);
    return x;
  }

  /// P, dP and dS may also change their precision.
  bool handsOnScores(Operation *op) const {
    return isPlainCopy(op) || (changesPrecision(op, element) && log.mayCombine(op, softmax));
  }

  Value sourceOfScores(Value x) const {
    while (handsOnScores(x.getDefiningOp()))
      x = x.getDefiningOp()->getOperand(0);
    return x;
  }

  SmallVector<OpOperand *> usesOf(Value x) const {
    SmallVector<OpOperand *> uses;
    for (OpOperand &use : x.getUses())
      if (handsOnScores(use.getOwner()))
        uses.append(usesOf(use.getOwner()->getResult(0)));
      else
        uses.push_back(&use);
    return uses;
  }

  /// The op that gives `x`, if it has so many uses and may go.
  template <typename Op>
  Op producerOf(Value x, size_t uses = 1) const {
    auto op = sourceOfScores(x).template getDefiningOp<Op>();
    return op && usesOf(op->getResult(0)).size() == uses && log.mayCombine(op, softmax) ? op : Op();
  }

  Matrices matricesOf(Value x, bool flips) const {
    Matrices matrices{pastCopies(x), {0, 1, 2, 3}};
    while (TransposeOp transpose = asPlainTranspose(matrices.source.getDefiningOp())) {
      if (!log.mayCombine(transpose, softmax))
        break;
      matrices = {pastCopies(transpose.getInput()), composed(transpose.getAxes(), matrices.axes)};
    }
    return flips ? matrices.flipped() : matrices;
  }

  std::optional<ProductWith> productOf(OpOperand &use) const {
    auto op = dyn_cast<MatmulOp>(use.getOwner());
    if (!op || !hasRank4(op) || !log.mayCombine(op, softmax))
      return std::nullopt;
    if (use.getOperandNumber() == 0)
      return ProductWith{op, op.getTransposeA(), matricesOf(op.getB(), op.getTransposeB()), false};
    return ProductWith{op, !op.getTransposeB(), matricesOf(op.getA(), !op.getTransposeA()), true};
  }

  /// `weighted` is to be P dP, and `last` the multiplication that gives dS.
  bool matchScoreGradient(Operation *weighted, Operation *last) {
    auto besideWeights = [&](Operation *op) {
      return sourceOfScores(op->getOperand(sourceOfScores(op->getOperand(0)) == softmax ? 1 : 0));
    };
    auto difference = producerOf<SubOp>(besideWeights(last));
    auto kept = difference ? producerOf<ExpandDimsOp>(difference.getRhs()) : ExpandDimsOp();
    auto sum = kept ? producerOf<ReduceOp>(kept.getInput()) : ReduceOp();
    auto ofWeights = sum ? producerOf<MatmulOp>(difference.getLhs(), 2) : MatmulOp();
    if (!ofWeights || !hasRank4(ofWeights) || !kept.getAxes().equals(3) ||
        !sum.getAxes().equals(3) || sum.getReduction() != Reduction::Sum ||
        producerOf<MulOp>(sum.getInput()) != weighted || besideWeights(weighted) != ofWeights)
      return false;
    operands[2] = matricesOf(ofWeights.getB(), !ofWeights.getTransposeB());
    operands[3] = matricesOf(ofWeights.getA(), ofWeights.getTransposeA());
    return matchUsersOfScores(last->getResult(0), 1, !hiding);
  }

  /// `x` is dS times `factor`. Unless it `isMasked`, it has yet to pass the select.
  bool matchUsersOfScores(Value x, double factor, bool isMasked) {
    // The two sides may have rounded their constants apart.
    constexpr double rounding = 1e-7;
    return llvm::all_of(usesOf(x), [&](OpOperand *use) {
      Operation *user = use->getOwner();
      if (auto scaling = asScaling(user); scaling && scaling->first == use->get())
        return log.mayCombine(user, softmax) &&
               matchUsersOfScores(user->getResult(0), factor * scaling->second, isMasked);
      if (!isMasked)
        return passesSelect(*use) && matchUsersOfScores(user->getResult(0), factor, true);
      std::optional<ProductWith> product = productOf(*use);
      if (product)
        products.emplace_back(product->transposes ? 1 : 0, *product);
      return product && std::abs((factor / scale) - 1) < rounding;
    });
  }

  /// Each must have the right operand, come after all four, and broadcast none of them.
  bool productsFit() const {
    Dims dims;
    auto shapeOf = [&](unsigned index) {
      SmallVector<Dim> own = dims.shapeOf(operands[index].source);
      return llvm::map_to_vector(operands[index].axes, [&](int64_t axis) { return own[axis]; });
    };
    SmallVector<Dim> q = shapeOf(0), k = shapeOf(1), v = shapeOf(2), g = shapeOf(3);
    if (llvm::any_of(operands, [&](const Matrices &each) {
          return getElementTypeOrSelf(each.source) != element;
        }))
      return false;
    SmallVector<Dim> scores{q[0], q[1], q[2], k[2]};
    if (q[1].size < 1 || !q[1].isKnown() || k != SmallVector<Dim>{q[0], q[1], k[2], q[3]} ||
        v != SmallVector<Dim>{q[0], q[1], k[2], v[3]} ||
        g != SmallVector<Dim>{q[0], q[1], q[2], v[3]} ||
        dims.shapeOf(softmax->getResult(0)) != scores)
      return false;
    return !products.empty() && llvm::all_of(products, [&](const auto &each) {
      constexpr std::array<unsigned, 4> others{1, 0, 3, 2};
      const auto &[index, product] = each;
      auto comesBefore = [&](const Matrices &operand) {
        Operation *source = operand.source.getDefiningOp();
        return !source || source->getBlock() != product.op->getBlock() ||
               source->isBeforeInBlock(product.op);
      };
      return product.other == operands[others[index]] &&
             llvm::all_of(ArrayRef(operands).take_front(index == kForward ? 3 : 4), comesBefore);
    });
  }

  SoftmaxOp softmax;
  const NodeLog &log;
  ScorePath path;
  /// That of the products.
  Type element;
  /// The scores' use by a select; or null.
  OpOperand *hiding = nullptr;
  double scale = 1;
  /// Q, K, V and dO.
  std::array<Matrices, 4> operands;
  /// Each with the number of the operand whose gradient it gives, or `kForward`.
  SmallVector<std::pair<unsigned, ProductWith>> products;
};

struct RecognizeAttentionGradient : Pattern<SoftmaxOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(SoftmaxOp softmax, PatternRewriter &rewriter) const override {
    TrainedAttention attention(softmax, log);
    if (!attention.match())
      return failure();
    attention.rewrite(rewriter);
    return success();
  }
};

} // namespace

void addAttentionGradientPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<RecognizeAttentionGradient>(patterns.getContext(), log);
}

} // namespace dtf::optimize
