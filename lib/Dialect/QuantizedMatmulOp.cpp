#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"
#include "dtf/Support/Shortcuts.h"

using namespace mlir;

namespace dtf {

Expr unpackBits(Expr bytes, int64_t bits) {
  if (bits == 8)
    return bytes;
  ExprBuilder &builder = bytes.builder();
  Exprs shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  Expr shifts = builder.iota(builder.integer(8 / bits), bytes.element()) * bits;
  return apply<AndOp>(apply<ShiftRightOp>(bytes.expandDims(bytes.rank()), shifts), (1 << bits) - 1)
      .reshape(shape);
}

LogicalResult QuantizedMatmulOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                                  Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput()), weights = typeOf(adaptor.getWeights());
  auto bits = static_cast<int64_t>(adaptor.getBits());
  if (bits != 2 && bits != 4 && bits != 8)
    return emitOptionalError(location, "a weight has 2, 4 or 8 bits, not ", bits);
  ArrayRef<int64_t> sizes = weights.getShape();
  auto has = [](Value operand, ArrayRef<int64_t> shape) {
    return !operand || typeOf(operand).getShape() == shape;
  };
  if (weights.getRank() != 3 || !weights.hasStaticShape() ||
      !has(adaptor.getScales(), sizes.take_front(2)) ||
      !has(adaptor.getZeros(), {sizes[0], llvm::divideCeilSigned(sizes[1] * bits, 8)}))
    return emitOptionalError(location, "the weights ", weights,
                             " need a static shape, and for each block a scale and any zero");
  int64_t depth = sizes[1] * sizes[2] * (8 / bits);
  if (input.getRank() == 0 || failed(verifyCompatibleDims({input.getShape().back(), depth})))
    return emitOptionalError(location, "cannot multiply ", input, " by weights of depth ", depth);
  SmallVector<int64_t> shape(input.getShape());
  shape.back() = sizes[0];
  types.push_back(input.clone(shape));
  return success();
}

SizeRule QuantizedMatmulOp::getSizeRule(unsigned, int64_t axis) {
  return SizeRule::of(getInput(), axis);
}

ShardingRule QuantizedMatmulOp::getShardingRule(Dims &) {
  int64_t last = getType().getRank() - 1;
  ShardingRule rule =
      ShardingRule::mixing(*this).addAllBut(last).add({Factor::kNone, 0, 0, 0}, last);
  int64_t blocks = getScales().getType().getDimSize(1);
  if (blocks == 1)
    rule.addReduced({last, 2});
  else if (!getZeros() || blocks * getBits() % 8 == 0)
    rule.addReduced({last, 1, 1, 1});
  return rule;
}

void QuantizedMatmulOp::estimateWork(WorkEstimate &work) {
  constexpr double additionsPerWeight = 3;
  SmallVector<double> dims = work.dimsOf(getInput());
  double depth = dims.pop_back_val(), rows = llvm::product_of(dims, 1.0);
  auto columns = static_cast<double>(getType().getShape().back());
  work.multiplyEach(1, rows, depth, columns);
  work.compute(additionsPerWeight * depth * columns);
}

/// The weights as floats, [columns, depth].
static Expr dequantized(QuantizedMatmulOp op, ExprBuilder &builder) {
  auto bits = static_cast<int64_t>(op.getBits());
  Expr scales = builder(op.getScales());
  Expr zeros = op.getZeros() ? unpackBits(builder(op.getZeros()), bits)
                                   .sliceAlong(1, builder.integer(0), scales.dim(1))
                                   .to(scales.element())
                                   .expandDims(2)
                             : scales.like(1 << (bits - 1));
  Expr weights = unpackBits(builder(op.getWeights()), bits).to(scales.element());
  return ((weights - zeros) * scales.expandDims(2))
      .reshape({weights.dim(0), weights.count({1, 2})});
}

/// `rows` may be a vector.
static Expr timesMatrix(Expr rows, Expr matrix, bool isTransposed) {
  SmallVector<int64_t> added(rows.rank() == 1 ? 1 : 0, 0);
  return rows.builder()
      .make<MatmulOp>(rows.expandDims(added), matrix, false, isTransposed)
      .squeeze(added);
}

void QuantizedMatmulOp::differentiate(Backward &backward) {
  if (backward.isActive(getScales()))
    backward.refuse(*this);
  backward.propagate(*this, [&](unsigned index, Expr, Expr, Expr dy) {
    return index == 0 ? timesMatrix(dy, dequantized(*this, backward.builder), false) : Expr();
  });
}

/// Where there is no kernel, the weights become floats in each step, and only for this op.
Value QuantizedMatmulOp::decompose(ExprBuilder &builder) {
  // A GPU's thread takes a word of weights at a time.
  RankedTensorType weights = getWeights().getType();
  if (gpu::isForGpu(*this) && !getType().getElementType().isF64() && weights.getNumElements() > 0 &&
      weights.getDimSize(2) % 4 == 0)
    return {};
  if (!gpu::isForGpu(*this) && !getType().getElementType().isF64() &&
      shortcuts::readsBlocksInPlace(static_cast<int64_t>(getBits()),
                                    getWeights().getType().getDimSize(2)))
    return inWideType(*this, builder);
  return timesMatrix(widened(builder(getInput())), widened(dequantized(*this, builder)), true);
}

} // namespace dtf
