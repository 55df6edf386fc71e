#include "AttentionFormula.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

static constexpr unsigned kGivenGradient = 3;

/// Which operand has the size of the gradient `index` along an axis, with nothing broadcast.
static unsigned sourceOfSize(unsigned index, int64_t usual) {
  if (usual == kBatchAxis || (usual == kPositionAxis && index == 0))
    return kGivenGradient;
  return usual == kPositionAxis ? 2 : index;
}

RankedTensorType attentionGradientType(unsigned index, ValueRange operands,
                                       std::array<ArrayRef<int64_t>, 4> axes) {
  SmallVector<int64_t> shape(kUsualAxes.size());
  for (int64_t usual : kUsualAxes) {
    unsigned source = sourceOfSize(index, usual);
    shape[axes[index][usual]] = typeOf(operands[source]).getDimSize(axes[source][usual]);
  }
  return typeOf(operands[index]).clone(shape);
}

LogicalResult AttentionGradientOp::verify() {
  std::array axes{axesOf(0), axesOf(1), axesOf(2), axesOf(kGivenGradient)};
  ArrayRef<int64_t> of = getOf();
  if (of.empty() || of.size() != getNumResults() || of.front() < 0 || of.back() > 2 ||
      std::ranges::adjacent_find(of, std::greater_equal()) != of.end())
    return emitOpError() << "needs one of 0, 1 and 2 for each result, in ascending order, but has ["
                         << strJoin(of) << "]";
  if (failed(verifyAttention(*this, getBias(), getGradient(), axes)))
    return failure();
  for (auto [index, result] : llvm::zip(of, getResults()))
    if (Type type = attentionGradientType(index, getOperands(), axes);
        !mayBeEqual(type, result.getType()))
      return emitOpError() << "gives " << type << " for operand " << index << ", unlike "
                           << result.getType();
  return success();
}

SizeRule AttentionGradientOp::getSizeRule(unsigned result, int64_t axis) {
  auto index = static_cast<unsigned>(getOf()[result]);
  int64_t usual = inverseOf(axesOf(index))[axis];
  unsigned source = sourceOfSize(index, usual);
  return SizeRule::of(getOperand(source), axesOf(source)[usual]);
}

ShardingRule AttentionGradientOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::mixing(*this);
  if (getNumResults() > 1)
    return rule;
  for (int64_t usual : {kBatchAxis, kHeadAxis}) {
    SmallVector<int64_t> axes;
    for (auto [index, operand] : llvm::enumerate(getOperands())) {
      int64_t axis = index <= kGivenGradient ? axesOf(index)[usual] : usual;
      axes.push_back(typeOf(operand).getDimSize(axis) == 1 ? Factor::kNone : axis);
    }
    // One group's gradient is a sum over all heads.
    if (usual == kBatchAxis || axes[getOf()[0]] != Factor::kNone)
      rule.add(axes, axesOf(getOf()[0])[usual]).factors.back().broadcasts = true;
  }
  return rule;
}

void AttentionGradientOp::estimateWork(WorkEstimate &work) {
  // All three results take five products. Each counts for a third, since they will be merged.
  constexpr double products = 5, additionsPerScore = 32;
  double share = getNumResults() / 3.0;
  SmallVector<double> own = work.dimsOf(getGradient()), key = work.dimsOf(getKey());
  ArrayRef<int64_t> axes = getGradientAxes();
  double count = share * own[axes[kBatchAxis]] * own[axes[kHeadAxis]];
  double rows = own[axes[kPositionAxis]], keys = key[axesOf(1)[kPositionAxis]];
  work.multiplyEach(products * count, rows, (key.back() + own.back()) / 2, keys);
  work.compute(additionsPerScore * count * rows * keys);
  work.bytes *= share;
}

/// In the formulas, P are the weights, S the scores, and dX the gradient that the op computes of X.
void AttentionGradientOp::differentiate(Backward &backward) {
  if (getNumResults() > 1)
    backward.refuse(*this);
  ExprBuilder &builder = backward.builder;
  auto times = [&](Expr a, Expr b, bool flipsA, bool flipsB) {
    return builder.make<MatmulOp>(a, b, flipsA, flipsB);
  };
  auto own = static_cast<unsigned>(getOf()[0]);
  AttentionFormula formula(*this, builder);
  double scale = formula.options.scale;
  Expr p = formula.weights(), dy = builder(getGradient()).transpose(getGradientAxes());
  Expr seed = repeatGroups(backward.denseOf(getResult(0)).transpose(axesOf(own)),
                           dy.type().getDimSize(kHeadAxis));

  // What reaches each operand other than through P.
  std::array<Expr, 4> direct;
  Expr ofP;
  if (own == 2) {
    ofP = times(dy, seed, false, true);
    direct[kGivenGradient] = times(p, seed, false, false);
  } else {
    Expr dp = times(dy, formula.value, false, true);
    Expr ofDs = (own == 0 ? times(seed, formula.key, false, true)
                          : times(formula.query, seed, false, true)) *
                scale;
    auto weighted = [&](Expr x) { return (x * p).reduce(Reduction::Sum, 3, /*keepDims=*/true); };
    Expr ofDp = formula.throughSoftmax(ofDs);
    ofP = (ofDs * (dp - weighted(dp))) - (dp * weighted(ofDs));
    direct[1 - own] = times(formula.throughSoftmax(dp), seed, own == 0, false) * scale;
    direct[2] = times(ofDp, dy, true, false);
    direct[kGivenGradient] = times(ofDp, formula.value, false, false);
  }
  Expr ofS = formula.throughSoftmax(ofP);
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr) {
    if (index > kGivenGradient)
      return ofS.to(x.element()).sumTo(x.shape());
    Expr sum = direct[index];
    if (index < 2) {
      Expr throughP =
          times(ofS, index == 0 ? formula.key : formula.query, index == 1, false) * scale;
      sum = sum ? sum + throughP : throughP;
    }
    return sum ? gradientOfHeads(sum, x, axesOf(index)).sumTo(x.shape()) : sum;
  });
}

/// A CPU's kernel computes in f32, and a GPU's in 16 bits.
Value AttentionGradientOp::decompose(ExprBuilder &builder) {
  if (gpu::isForGpu(*this) && gpu::attendsInTiles(getKey().getType(), getValue().getType()))
    return {};
  bool hasKernel = !gpu::isForGpu(*this) && !getQuery().getType().getElementType().isF64();
  if (getNumResults() > 1) {
    if (gpu::isForGpu(*this) || !getQuery().getType().getElementType().isF32())
      builder.fail("'", getOperationName(),
                   "' has several results only where its device has a kernel for its types");
    return {};
  }
  if (hasKernel)
    return inWideType(*this, builder);
  auto index = static_cast<unsigned>(getOf()[0]);
  AttentionFormula formula(*this, builder);
  formula.decomposeSoftmax();
  return gradientOfHeads(
      formula.gradientOf(index, builder(getGradient()).transpose(getGradientAxes())),
      getOperand(index), axesOf(index));
}

} // namespace dtf
