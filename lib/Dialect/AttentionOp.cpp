#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {
namespace {

enum AttentionAxis : uint8_t { kBatchAxis, kHeadAxis, kPositionAxis, kDepthAxis };
constexpr std::array<int64_t, 4> kUsualAxes{0, 1, 2, 3};

SmallVector<int64_t> inUsualOrder(Value tensor, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return typeOf(tensor).getDimSize(axis); });
}

/// The size to which two broadcast; nothing if they cannot.
std::optional<int64_t> broadcastSize(std::optional<int64_t> first, int64_t second) {
  if (!first || *first == second || second == 1)
    return first;
  if (*first == 1 || ShapedType::isDynamic(*first))
    return second;
  return ShapedType::isDynamic(second) ? first : std::nullopt;
}

/// The result's shape in the usual order, given the operands'; empty if those do not fit.
SmallVector<int64_t> attendedShape(ArrayRef<int64_t> q, ArrayRef<int64_t> k, ArrayRef<int64_t> v,
                                   ArrayRef<int64_t> bias) {
  auto mayBe = [](int64_t size, int64_t wanted) {
    return succeeded(verifyCompatibleDims({size, wanted}));
  };
  std::optional<int64_t> batch =
      broadcastSize(broadcastSize(broadcastSize(q[0], k[0]), v[0]), bias[0]);
  std::optional<int64_t> queries = broadcastSize(q[2], bias[2]);
  if (!batch || !queries || q[1] < 1 || k[1] < 1 || q[1] % k[1] != 0 || k[1] != v[1] ||
      !mayBe(q[3], k[3]) || (k[2] != 1 && !mayBe(k[2], v[2])) ||
      (bias[1] != 1 && !mayBe(bias[1], q[1])) || (bias[3] != 1 && !mayBe(bias[3], v[2])))
    return {};
  return {*batch, q[1], *queries, v[3]};
}

/// The op as a formula, whose tensors are in the usual order and have every head.
struct AttentionFormula {
  AttentionFormula(AttentionOp op, ExprBuilder &builder) : scale(op.getScale().convertToDouble()) {
    auto operand = [&](unsigned index) {
      return builder(op->getOperand(index)).transpose(op.axesOf(index));
    };
    query = operand(0);
    key = repeatGroups(operand(1), query.type().getDimSize(kHeadAxis));
    value = repeatGroups(operand(2), query.type().getDimSize(kHeadAxis));
    Expr scores = widened(builder.make<MatmulOp>(query, key, false, true)) * scale;
    if (op.getBias())
      scores = scores + widened(builder(op.getBias()));
    if (op.getCausal()) {
      Expr queries = scores.dim(kPositionAxis), keys = value.dim(kPositionAxis);
      Expr lastSeen = builder.iota(queries, keys.element()).expandDims(1) + (keys - queries);
      scores = builder.iota(keys, keys.element())
                   .compare(Comparison::LessEqual, lastSeen)
                   .select(scores, scores.like(-HUGE_VAL));
    }
    softmax = apply<SoftmaxOp>(scores);
  }

  Expr weights(bool isQuiet) const {
    return (isQuiet ? zeroUnless(softmax.compare(Comparison::Equal, softmax), softmax) : softmax)
        .to(value.element());
  }

  double scale;
  Expr query, key, value, softmax;
};

} // namespace

Expr repeatGroups(Expr groups, int64_t heads) {
  ExprBuilder &builder = groups.builder();
  int64_t sharing = heads / groups.type().getDimSize(kHeadAxis);
  if (sharing == 1)
    return groups;
  Exprs shape = groups.shape();
  return groups.expandDims(2)
      .broadcast({shape[0], shape[1], builder.integer(sharing), shape[2], shape[3]})
      .reshape({shape[0], builder.integer(heads), shape[2], shape[3]});
}

Expr attention(Expr query, Expr key, Expr value, Expr bias, const AttentionOptions &options) {
  ExprBuilder &builder = query.builder();
  SmallVector<int64_t> shape;
  if (query.rank() == 4 && key.rank() == 4 && value.rank() == 4 && (!bias || bias.rank() == 4))
    shape = attendedShape(query.type().getShape(), key.type().getShape(), value.type().getShape(),
                          bias ? bias.type().getShape() : ArrayRef<int64_t>{1, 1, 1, 1});
  // The verifier says what is wrong.
  Type type = shape.empty() ? query.type() : query.type().clone(shape);
  return builder.typed<AttentionOp>(type, query, key, value, bias, APFloat(options.scale),
                                    options.isCausal, options.isQuiet, kUsualAxes, kUsualAxes,
                                    kUsualAxes, kUsualAxes);
}

LogicalResult AttentionOp::verify() {
  for (ArrayRef<int64_t> axes : {axesOf(0), axesOf(1), axesOf(2), getResultAxes()})
    if (!std::ranges::is_permutation(axes, kUsualAxes) || axes.back() != kDepthAxis)
      return emitOpError() << "needs axes that order 0, 1 and 2 and end in 3, but has ["
                           << strJoin(axes) << "]";
  SmallVector<int64_t> shape =
      attendedShape(inUsualOrder(getQuery(), axesOf(0)), inUsualOrder(getKey(), axesOf(1)),
                    inUsualOrder(getValue(), axesOf(2)),
                    getBias() ? getBias().getType().getShape() : ArrayRef<int64_t>{1, 1, 1, 1});
  if (shape.empty())
    return emitOpError() << "cannot attend with the operands " << getOperandTypes();
  if (failed(verifyCompatibleShape(shape, inUsualOrder(getResult(), getResultAxes()))))
    return emitOpError() << "gives " << getType().clone(shape) << " in the usual order, unlike "
                         << getType();
  return success();
}

SizeRule AttentionOp::getSizeRule(unsigned, int64_t axis) {
  int64_t usual = inverseOf(getResultAxes())[axis];
  if (usual == kHeadAxis || usual == kDepthAxis)
    return SizeRule::of(usual == kHeadAxis ? getQuery() : getValue(), axesOf(0)[usual]);
  SizeRule rule{SizeRule::Kind::Broadcast};
  for (unsigned index : llvm::seq(usual == kBatchAxis ? 3U : 1U))
    rule.sources.emplace_back(getOperand(index), axesOf(index)[usual]);
  if (getBias())
    rule.sources.emplace_back(getBias(), usual);
  return rule;
}

ShardingRule AttentionOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::mixing(*this);
  for (int64_t usual : {kBatchAxis, kHeadAxis}) {
    SmallVector<int64_t> axes;
    for (auto [index, operand] : llvm::enumerate(getOperands())) {
      int64_t axis = index < 3 ? axesOf(index)[usual] : usual;
      axes.push_back(typeOf(operand).getDimSize(axis) == 1 ? Factor::kNone : axis);
    }
    rule.add(axes, getResultAxes()[usual]).factors.back().broadcasts = true;
  }
  return rule;
}

void AttentionOp::estimateWork(WorkEstimate &work) {
  // What scaling a score, and its part in the softmax, come to.
  constexpr double additionsPerScore = 24;
  SmallVector<double> own = work.dimsOf(getResult()), key = work.dimsOf(getKey());
  ArrayRef<int64_t> axes = getResultAxes();
  double groups = key[axesOf(1)[kHeadAxis]], keys = key[axesOf(1)[kPositionAxis]];
  double count = own[axes[kBatchAxis]] * groups;
  double rows = own[axes[kHeadAxis]] / groups * own[axes[kPositionAxis]];
  work.multiplyEach(count, rows, key.back(), keys);
  work.multiplyEach(count, rows, keys, own.back());
  work.compute(additionsPerScore * count * rows * keys);
}

/// Undoes `repeatGroups` for a gradient, and brings that into the shape of the operand.
static Expr gradientOfHeads(Expr gradient, Expr operand, ArrayRef<int64_t> axes) {
  ExprBuilder &builder = gradient.builder();
  Exprs shape = gradient.shape();
  int64_t groups = operand.type().getDimSize(axes[kHeadAxis]);
  int64_t sharing = gradient.type().getDimSize(kHeadAxis) / groups;
  return gradient
      .reshape({shape[0], builder.integer(groups), builder.integer(sharing), shape[2], shape[3]})
      .reduce(Reduction::Sum, 2)
      .transpose(inverseOf(axes))
      .sumTo(operand.shape());
}

void AttentionOp::differentiate(Backward &backward) {
  ExprBuilder &builder = backward.builder;
  AttentionFormula formula(*this, builder);
  Expr weights = formula.weights(getQuiet());
  Expr dy = backward.denseOf(getResult()).transpose(getResultAxes());
  Expr ofWeights = builder.make<MatmulOp>(dy, formula.value, false, true);
  Expr ofScores =
      weights * (ofWeights - (ofWeights * weights).reduce(Reduction::Sum, 3, /*keepDims=*/true));
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr) {
    if (index == 3)
      return ofScores.sumTo(x.shape());
    Expr gradient = index == 2
                        ? builder.make<MatmulOp>(weights, dy, true, false)
                        : builder.make<MatmulOp>(ofScores, index == 0 ? formula.key : formula.query,
                                                 index == 1, false) *
                              formula.scale;
    return gradientOfHeads(gradient, x, axesOf(index));
  });
}

/// Only a CPU has a kernel, which computes in f32.
Value AttentionOp::decompose(ExprBuilder &builder) {
  if (!gpu::isForGpu(*this) && !getType().getElementType().isF64())
    return inWideType(*this, builder);
  AttentionFormula formula(*this, builder);
  if (Value simpler = formula.softmax.getDefiningOp<SoftmaxOp>().decompose(builder))
    formula.softmax = builder(simpler);
  return builder.make<MatmulOp>(formula.weights(getQuiet()), formula.value, false, false)
      .transpose(inverseOf(getResultAxes()));
}

} // namespace dtf
