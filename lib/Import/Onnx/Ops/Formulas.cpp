#include "Formulas.h"

#include <numbers>

using namespace mlir;

namespace dtf::import::onnx {

Expr widen(Expr x) {
  return isa<Float16Type, BFloat16Type>(x.element()) ? converted(x, x.builder().getF32Type()) : x;
}

std::optional<double> splatRealOf(Expr x) {
  APFloat value(0.0);
  return matchPattern(x, m_ConstantFloat(&value)) ? std::optional(value.convertToDouble())
                                                  : std::nullopt;
}

Expr converted(Expr x, Type element) {
  std::optional<double> value = element == x.element() ? std::nullopt : splatRealOf(x);
  bool folds = value && (isa<FloatType>(element) || (element.isInteger() && !element.isInteger(1) &&
                                                     std::abs(*value) < 0x1p31));
  return folds ? x.builder().scalar(element, *value).broadcast(x.shape()) : x.to(element);
}

Expr asScalarBeside(Expr x, Expr other) {
  auto isSingle = [](Expr each) {
    return each.type().hasStaticShape() && each.type().getNumElements() == 1;
  };
  return isSingle(x) && x.rank() <= other.rank() && x.getDefiningOp<ConstantOp>() &&
                 !isSingle(other)
             ? x.squeeze(axesFrom(0, x.rank()))
             : x;
}

bool isFromConstants(Value value) {
  constexpr size_t maxOps = 64;
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (!op || op->getNumRegions() > 0 || !isPure(op) || next > maxOps)
      return false;
    sources.insert_range(op->getOperands());
  }
  return true;
}

Integers axesFrom(int64_t first, int64_t rank) {
  return llvm::to_vector(llvm::seq(std::min(first, rank), rank));
}

Expr along(Expr vector, int64_t axis, int64_t rank) {
  if (vector.rank() > 1)
    vector.builder().fail("expected a vector, but got ", vector.getType());
  if (vector.rank() == 0 || axis + 1 >= rank)
    return vector;
  return vector.expandDims(axesBut(axis, rank));
}

Expr withSize(Expr x, int64_t axis, int64_t size) {
  Integers shape(x.type().getShape());
  shape[axis] = size;
  if (shape[axis] == x.type().getDimSize(axis) || ShapedType::isDynamic(size))
    return x;
  // A reshape that leaves this size to the run can just as well name it.
  if (auto reshape = x.getDefiningOp<ReshapeOp>(); reshape && x.type().isDynamicDim(axis)) {
    auto open = llvm::to_vector(reshape.getSizes());
    if (auto *own = &open[x.type().getDynamicDimIndex(axis)]; splatIntegerOf(*own) == -1) {
      open.erase(own);
      return x.builder().typed<ReshapeOp>(x.type().clone(shape), reshape.getInput(), open);
    }
  }
  return x.builder().typed<IdentityOp>(x.type().clone(shape), x, ValueRange());
}

Exprs shapeWith(Expr x, int64_t axis, Expr size) {
  Exprs shape = x.shape();
  shape[axis] = size;
  return shape;
}

Expr regroup(Expr x, int64_t first, int64_t count, ArrayRef<Expr> sizes) {
  Exprs shape = x.shape();
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + first + count), sizes.begin(),
               sizes.end());
  return x.reshape(shape);
}

Expr sliceOf(Expr x, int64_t axis, int64_t start, int64_t size) {
  return x.sliceAlong(axis, x.builder().integer(start), x.builder().integer(size));
}

Expr padAlong(Expr x, int64_t axis, Expr before, Expr after, Expr filler) {
  Expr zero = before.like(0);
  Expr start = greaterOf(-before, zero);
  x = x.sliceAlong(axis, start, simplifySize(x.dim(axis) - start - greaterOf(-after, zero)));
  Exprs parts{x};
  for (bool isBefore : {true, false})
    if (Expr amount = greaterOf(isBefore ? before : after, zero); splatIntegerOf(amount) != 0)
      parts.insert(isBefore ? parts.begin() : parts.end(),
                   filler.broadcast(shapeWith(x, axis, amount)));
  return concat(parts, axis);
}

Expr isIndexBelow(Expr index, Expr limit) {
  return both(index.compare(Comparison::GreaterEqual, 0), index.compare(Comparison::Less, limit));
}

Expr wrapped(Expr indices, Expr size) {
  if (!isa<IntegerType>(indices.element()))
    indices.builder().fail("indices must be integers, but are ", indices.getType());
  DenseIntElementsAttr known;
  if (matchPattern(indices, m_Constant(&known)) &&
      (known.isSplat() ? !known.getSplatValue<APInt>().isNegative()
                       : llvm::none_of(known, [](const APInt &x) { return x.isNegative(); })))
    return indices.wide();
  indices = indices.wide();
  Expr isNegative = simplifySize(indices.compare(Comparison::Less, 0));
  return simplifyShortIntegers(isNegative.select(simplifySize(indices + size), indices));
}

Expr checkedIndices(NodeContext &node, Expr indices, Expr size) {
  indices = wrapped(indices, size);
  node.check(isIndexBelow(indices, size), "an index is outside an axis of size", size);
  // The check may come after the access, which must not fail in its place.
  return clamp(indices, size.like(0), apply<MaximumOp>(size - 1, 0));
}

Expr matmul(Expr a, Expr b, bool transposesA, bool transposesB) {
  if (a.rank() == 0 || b.rank() == 0)
    a.builder().fail("cannot multiply ", a.getType(), " by ", b.getType());
  if (b.rank() == 1) {
    Expr product = matmul(a, b.expandDims(1), transposesA);
    return product.squeeze(product.rank() - 1);
  }
  if (a.rank() == 1) {
    Expr product = matmul(a.expandDims(0), b, false, transposesB);
    return product.squeeze(product.rank() - 2);
  }
  if (int64_t axis = a.rank() - (transposesA ? 2 : 1); a.type().isDynamicDim(axis))
    a = withSize(a, axis, b.type().getDimSize(b.rank() - (transposesB ? 1 : 2)));
  return a.builder().make<MatmulOp>(a, b, transposesA, transposesB);
}

Expr gelu(Expr x, bool isApproximate) {
  if (!isApproximate)
    return 0.5 * x * (apply<ErfOp>(x * (1 / std::numbers::sqrt2)) + 1);
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * x * (apply<TanhOp>(x * ((x * x * (0.044715 * slope)) + slope)) + 1);
}

Expr softplus(Expr x) {
  return apply<MaximumOp>(x, 0) + apply<Log1pOp>(apply<ExpOp>(-apply<AbsOp>(x)));
}

Normalized::Normalized(Expr x, ArrayRef<int64_t> axes, double epsilon, bool isRms)
    : element(x.element()) {
  if (!isa<FloatType>(element))
    x.builder().fail("expected floats, but got ", element);
  x = widen(x);
  if (!isRms) {
    mean = x.reduce(Reduction::Mean, axes, /*keepDims=*/true);
    x = x - mean;
  }
  variance = (x * x).reduce(Reduction::Mean, axes, /*keepDims=*/true);
  inverseDeviation = 1 / apply<SqrtOp>(variance + epsilon);
  value = x * inverseDeviation;
}

Expr Normalized::scaled(Expr scale, Expr bias) const {
  Expr result = scale ? value * scale.to(value.element()) : value;
  return (bias ? result + bias.to(value.element()) : result).to(scale ? scale.element() : element);
}

} // namespace dtf::import::onnx
