#include "AttentionFormula.h"

#include "dtf/Dialect/Fusion.h"
#include "dtf/Support/GpuAbi.h"

using namespace mlir;

namespace dtf {
namespace {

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

} // namespace

SmallVector<int64_t> inUsualOrder(Value tensor, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return typeOf(tensor).getDimSize(axis); });
}

AttentionFormula::AttentionFormula(Expr query, Expr keys, Expr values, Expr bias,
                                   const AttentionOptions &options)
    : options(options), query(query), key(repeatGroups(keys, query.type().getDimSize(kHeadAxis))),
      value(repeatGroups(values, query.type().getDimSize(kHeadAxis))) {
  ExprBuilder &builder = query.builder();
  Expr scores = widened(builder.make<MatmulOp>(query, key, false, true)) * options.scale;
  if (bias)
    scores = scores + widened(bias);
  if (options.isCausal) {
    Expr rows = scores.dim(kPositionAxis), columns = value.dim(kPositionAxis);
    Expr lastSeen = builder.iota(rows, rows.element()).expandDims(1) + (columns - rows);
    scores = builder.iota(columns, columns.element())
                 .compare(Comparison::LessEqual, lastSeen)
                 .select(scores, scores.like(-HUGE_VAL));
  }
  softmax = apply<SoftmaxOp>(scores);
}

void AttentionFormula::decomposeSoftmax() {
  if (Value simpler = softmax.getDefiningOp<SoftmaxOp>().decompose(query.builder()))
    softmax = query.builder()(simpler);
}

Expr AttentionFormula::weights() const {
  return (options.isQuiet ? zeroUnless(softmax.compare(Comparison::Equal, softmax), softmax)
                          : softmax)
      .to(value.element());
}

Expr AttentionFormula::throughSoftmax(Expr ofWeights) const {
  Expr own = weights();
  return own * (ofWeights - (ofWeights * own).reduce(Reduction::Sum, 3, /*keepDims=*/true));
}

Expr AttentionFormula::gradientOf(unsigned index, Expr ofResult) const {
  ExprBuilder &builder = query.builder();
  if (index == 2)
    return builder.make<MatmulOp>(weights(), ofResult, true, false);
  Expr ofScores = throughSoftmax(builder.make<MatmulOp>(ofResult, value, false, true));
  if (index == 3)
    return ofScores;
  return builder.make<MatmulOp>(ofScores, index == 0 ? key : query, index == 1, false) *
         options.scale;
}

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

LogicalResult verifyAttention(Operation *op, Value bias, Value result,
                              std::array<ArrayRef<int64_t>, 4> axes) {
  for (ArrayRef<int64_t> order : axes)
    if (!std::ranges::is_permutation(order, kUsualAxes) || order.back() != kDepthAxis)
      return op->emitOpError() << "needs axes that order 0, 1 and 2 and end in 3, but has ["
                               << strJoin(order) << "]";
  Type element = getElementTypeOrSelf(result);
  if (Type own = bias ? getElementTypeOrSelf(bias) : element;
      own != element && (!own.isF32() || element.getIntOrFloatBitWidth() != 16))
    return op->emitOpError() << "cannot add a bias of " << own << " to scores of " << element;
  auto shapeOf = [&](unsigned index) { return inUsualOrder(op->getOperand(index), axes[index]); };
  SmallVector<int64_t> shape =
      attendedShape(shapeOf(0), shapeOf(1), shapeOf(2),
                    bias ? typeOf(bias).getShape() : ArrayRef<int64_t>{1, 1, 1, 1});
  if (shape.empty())
    return op->emitOpError() << "cannot attend with the operands " << op->getOperandTypes();
  if (failed(verifyCompatibleShape(shape, inUsualOrder(result, axes[3]))))
    return op->emitOpError() << "gives " << typeOf(result).clone(shape)
                             << " in the usual order, unlike " << result.getType();
  return success();
}

LogicalResult AttentionOp::verify() {
  return verifyAttention(*this, getBias(), getResult(),
                         {axesOf(0), axesOf(1), axesOf(2), getResultAxes()});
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
  // What scaling a score, and its part in the softmax, come to. Each row also has to combine the
  // lanes of its maximum and of its sum.
  constexpr double additionsPerScore = 24, additionsPerRow = 4000;
  SmallVector<double> own = work.dimsOf(getResult()), key = work.dimsOf(getKey());
  ArrayRef<int64_t> axes = getResultAxes();
  double groups = key[axesOf(1)[kHeadAxis]], keys = key[axesOf(1)[kPositionAxis]];
  double count = own[axes[kBatchAxis]] * groups;
  double rows = own[axes[kHeadAxis]] / groups * own[axes[kPositionAxis]];
  work.multiplyEach(count, rows, key.back(), keys);
  work.multiplyEach(count, rows, keys, own.back());
  work.compute(count * rows * ((additionsPerScore * keys) + additionsPerRow));
}

Expr gradientOfHeads(Expr gradient, Value operand, ArrayRef<int64_t> axes) {
  ExprBuilder &builder = gradient.builder();
  int64_t groups = typeOf(operand).getDimSize(axes[kHeadAxis]);
  if (int64_t sharing = gradient.type().getDimSize(kHeadAxis) / groups; sharing > 1) {
    Exprs shape = gradient.shape();
    gradient = gradient
                   .reshape({shape[0], builder.integer(groups), builder.integer(sharing), shape[2],
                             shape[3]})
                   .reduce(Reduction::Sum, 2);
  }
  return gradient.transpose(inverseOf(axes));
}

void AttentionOp::differentiate(Backward &backward) {
  ExprBuilder &builder = backward.builder;
  std::array axes{axesOf(0), axesOf(1), axesOf(2), getResultAxes()};
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    // The gradient of the bias is as large as the scores, so there is no memory to save.
    if (index == 3)
      return AttentionFormula(*this, builder)
          .gradientOf(index, dy.transpose(getResultAxes()))
          .to(x.element())
          .sumTo(x.shape());
    std::array<Value, 4> operands{getQuery(), getKey(), getValue(), dy};
    auto gradient = builder.emit<AttentionGradientOp>(
        attentionGradientType(index, operands, axes), operands[0], operands[1], operands[2], dy,
        getBias(), int64_t{index}, getScale(), getCausal(), getQuiet(), axes[0], axes[1], axes[2],
        axes[3]);
    return builder(gradient.getResult(0)).sumTo(x.shape());
  });
}

/// Whether it may be a step of a decoder, which has few queries for many keys.
static bool mayDecode(AttentionOp op) {
  int64_t queries = inUsualOrder(op.getResult(), op.getResultAxes())[kPositionAxis];
  if (ShapedType::isStatic(queries))
    return queries <= gpu::attention::kFewQueries;
  Operation *source = op.getKey().getDefiningOp();
  while (isa_and_present<IdentityOp, TransposeOp>(source))
    source = source->getOperand(0).getDefiningOp();
  return isa_and_present<ExtendOp, ConcatOp>(source);
}

/// A CPU's kernel computes in f32. For many queries in f32, a GPU is as quick with the formula.
Value AttentionOp::decompose(ExprBuilder &builder) {
  RankedTensorType key = getKey().getType(), value = getValue().getType();
  if (gpu::isForGpu(*this) &&
      (gpu::attendsInTiles(key, value) || (gpu::attendsInTeams(key, value) && mayDecode(*this))))
    return {};
  if (!gpu::isForGpu(*this) && !getType().getElementType().isF64())
    return inWideType(*this, builder);
  AttentionFormula formula(*this, builder);
  formula.decomposeSoftmax();
  return builder.make<MatmulOp>(formula.weights(), formula.value, false, false)
      .transpose(inverseOf(getResultAxes()));
}

} // namespace dtf
