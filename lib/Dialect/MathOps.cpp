#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

#include "mlir/Dialect/Traits.h"

using namespace mlir;

namespace dtf {

LogicalResult MatmulOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType a = typeOf(adaptor.getA());
  RankedTensorType b = typeOf(adaptor.getB());
  auto side = [](RankedTensorType type, bool last) { return type.getShape().take_back(2)[last]; };
  bool flipsA = adaptor.getTransposeA();
  bool flipsB = adaptor.getTransposeB();
  SmallVector<int64_t> shape;
  if (a.getRank() < 2 || b.getRank() < 2 ||
      failed(verifyCompatibleDims({side(a, !flipsA), side(b, flipsB)})) ||
      !OpTrait::util::getBroadcastedShape(a.getShape().drop_back(2), b.getShape().drop_back(2),
                                          shape))
    return emitOptionalError(location, "cannot multiply ", a, flipsA ? " transposed" : "", " by ",
                             b, flipsB ? " transposed" : "");
  shape.append({side(a, flipsA), side(b, !flipsB)});
  types.push_back(a.clone(shape));
  return success();
}

/// The axis of a matrix operand that holds its rows or its columns, once it is transposed.
static int64_t matrixAxisOf(Value operand, bool isTransposed, bool isColumns) {
  return typeOf(operand).getRank() - (isColumns != isTransposed ? 1 : 2);
}

SizeRule sizeOfProduct(Operation *op, int64_t axis, bool transposesA, bool transposesB) {
  int64_t fromEnd = typeOf(op->getResult(0)).getRank() - axis;
  if (fromEnd > 2)
    return SizeRule::broadcast(op->getOperands().take_front(2), fromEnd);
  bool isColumns = fromEnd == 1;
  Value operand = op->getOperand(isColumns ? 1 : 0);
  return SizeRule::of(operand,
                      matrixAxisOf(operand, isColumns ? transposesB : transposesA, isColumns));
}

SizeRule MatmulOp::getSizeRule(unsigned, int64_t axis) {
  return sizeOfProduct(*this, axis, getTransposeA(), getTransposeB());
}

static ShardingRule shardingRuleOfProduct(auto op) {
  auto ofA = [&](bool isColumns) { return matrixAxisOf(op.getA(), op.getTransposeA(), isColumns); };
  auto ofB = [&](bool isColumns) { return matrixAxisOf(op.getB(), op.getTransposeB(), isColumns); };
  int64_t rank = op.getType().getRank();
  return ShardingRule::mixing(op)
      .addBroadcastAxes(op.getOperands(), /*ownOfOperands=*/2, /*ownOfResult=*/2)
      .add({ofA(false), Factor::kNone}, rank - 2)
      .add({Factor::kNone, ofB(true)}, rank - 1)
      .addReduced({ofA(true), ofB(false)});
}

ShardingRule MatmulOp::getShardingRule(Dims &) { return shardingRuleOfProduct(*this); }

void MatmulOp::estimateWork(WorkEstimate &work) { work.multiply(getA(), getB(), getTransposeA()); }

static Expr gradientOfProduct(MatmulOp op, bool isFirst, Expr a, Expr b, Expr dy) {
  bool flipsA = op.getTransposeA();
  bool flipsB = op.getTransposeB();
  ExprBuilder &builder = dy.builder();
  if (isFirst)
    return flipsA ? builder.make<MatmulOp>(b, dy, flipsB, true)
                  : builder.make<MatmulOp>(dy, b, false, !flipsB);
  return flipsB ? builder.make<MatmulOp>(dy, a, true, flipsA)
                : builder.make<MatmulOp>(a, dy, !flipsA, false);
}

void MatmulOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    ExprBuilder &builder = backward.builder;
    return gradientOfProduct(*this, index == 0, builder(getA()), builder(getB()), dy)
        .sumTo(x.shape());
  });
}

/// A GPU multiplies 16-bit floats as they are.
Value MatmulOp::decompose(ExprBuilder &builder) {
  if (takesFloats(*this) && gpu::isForGpu(*this))
    return {};
  if (isa<Float16Type, BFloat16Type>(getType().getElementType()) && typeOf(getB()).getRank() == 2 &&
      (!getTransposeA() || typeOf(getA()).getRank() == 2))
    return builder.make<WideningMatmulOp>(getA(), getB(), getTransposeA(), getTransposeB());
  return inWideType(*this, builder);
}

LogicalResult WideningMatmulOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                                 Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType a = typeOf(adaptor.getA()), b = typeOf(adaptor.getB());
  bool takesBytes = a.getElementType().isInteger() && b.getElementType().isInteger();
  if ((!takesBytes && a.getElementType() != b.getElementType()) ||
      (adaptor.getTransposeA() && a.getRank() > 2))
    return emitOptionalError(location, "there is no widening product of ", a,
                             adaptor.getTransposeA() ? " transposed" : "", " and ", b);
  MatmulOp::Adaptor plain(
      adaptor.getOperands(), {},
      {.transpose_a = adaptor.getTransposeAAttr(), .transpose_b = adaptor.getTransposeBAttr()});
  if (failed(MatmulOp::inferReturnTypes(context, location, plain, types)))
    return failure();
  types.back() =
      cast<RankedTensorType>(types.back())
          .clone(takesBytes ? Type(IntegerType::get(context, 32)) : Float32Type::get(context));
  return success();
}

SizeRule WideningMatmulOp::getSizeRule(unsigned, int64_t axis) {
  return sizeOfProduct(*this, axis, getTransposeA(), getTransposeB());
}

ShardingRule WideningMatmulOp::getShardingRule(Dims &) { return shardingRuleOfProduct(*this); }

void WideningMatmulOp::estimateWork(WorkEstimate &work) {
  work.multiply(getA(), getB(), getTransposeA());
}

static LogicalResult inferReduced(OptionalLocation location, ArrayRef<int64_t> shape,
                                  ArrayRef<int64_t> axes, Type element,
                                  SmallVectorImpl<Type> &types) {
  if (failed(checkAxes(location, axes, std::ssize(shape))))
    return failure();
  types.push_back(RankedTensorType::get(dropAxes(shape, axes), element));
  return success();
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  RankedTensorType input = typeOf(adaptor.getInput());
  Reduction reduction = adaptor.getReduction();
  if (input.getElementType().isInteger(1) && reduction != Reduction::Max &&
      reduction != Reduction::Min)
    return emitOptionalError(location, "cannot take the ", stringifyReduction(reduction),
                             " of bools");
  return inferReduced(location, input.getShape(), adaptor.getAxes(), input.getElementType(), types);
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getAxes().empty() ? forward(*this, getInput()) : OpFoldResult();
}

ShardingRule ReduceOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::collecting(*this).addMovedAxes();
  // A mean of integers is rounded.
  if (getReduction() != Reduction::Mean || takesFloats(*this))
    for (int64_t axis : getAxes())
      rule.addReduced(axis, getReduction());
  return rule;
}

static Expr gradientOfReduction(ReduceOp op, Expr x, Expr y, Expr dy) {
  ArrayRef<int64_t> axes = op.getAxes();
  Expr spread = dy.expandDims(axes);
  if (op.getReduction() == Reduction::Sum)
    return spread.broadcast(x.shape());
  if (op.getReduction() == Reduction::Mean)
    return (spread / x.count(axes).to(x.element())).broadcast(x.shape());
  if (op.getReduction() != Reduction::Product) {
    // Multiplying, unlike selecting, keeps a NaN visible.
    Expr isExtreme = x.compare(Comparison::Equal, y.expandDims(axes)).to(x.element());
    return isExtreme * (spread / isExtreme.reduce(Reduction::Sum, axes, /*keepDims=*/true));
  }
  // The product of the others. Dividing the whole by x would fail wherever that is 0 or infinite.
  for (int64_t axis : axes) {
    spread =
        spread * (x.scan(Reduction::Product, axis, /*isExclusive=*/true, /*isReversed=*/false) *
                  x.scan(Reduction::Product, axis, /*isExclusive=*/true, /*isReversed=*/true));
    x = x.reduce(Reduction::Product, axis, /*keepDims=*/true);
  }
  return spread;
}

void ReduceOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned, Expr x, Expr y, Expr dy) {
    return gradientOfReduction(*this, x, y, dy);
  });
}

Value ReduceOp::decompose(ExprBuilder &builder) {
  constexpr int64_t elementsWorthThreads = 1 << 17;
  Expr input = builder(getInput());
  ArrayRef<int64_t> axes = getAxes();
  // The gradient of a broadcast often is such a sum, which would end a fusion.
  if (!axes.empty() &&
      llvm::all_of(axes, [&](int64_t axis) { return input.type().getDimSize(axis) == 1; }))
    return input.squeeze(axes);
  bool isMean = getReduction() == Reduction::Mean;
  Reduction reduction = isMean ? Reduction::Sum : getReduction();
  // Threads share a reduction's parallel loops. One to a scalar has none, and one to an image's
  // channels would have each thread go through all of it. So the first axis is left until last.
  int64_t perItem = input.rank() > 1
                        ? knownBytesOf(input.type().clone(input.type().getShape().drop_front(),
                                                          builder.getI8Type()))
                        : 0;
  bool splits = axes.size() > 1 &&
                llvm::all_of(llvm::seq(input.rank() - 1),
                             [&](int64_t axis) { return llvm::is_contained(axes, axis); }) &&
                (input.type().isDynamicDim(0) ? 32 : input.type().getDimSize(0)) * perItem >=
                    elementsWorthThreads;
  if (!isMean && !splits && !isa<Float16Type, BFloat16Type>(input.element()))
    return {};
  Expr wide = isMean && isa<IntegerType>(input.element()) && !input.element().isInteger(64)
                  ? input.to(builder.getI64Type())
                  : widened(input);
  Expr total =
      splits ? wide.reduce(reduction,
                           llvm::filter_to_vector(axes, [](int64_t axis) { return axis > 0; }))
                   .reduce(reduction, 0)
             : wide.reduce(reduction, axes);
  return isMean ? total / input.count(axes).to(total.element()) : total;
}

LogicalResult ArgMaxOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, typeOf(adaptor.getInput()).getShape(),
                      static_cast<int64_t>(adaptor.getAxis()), IntegerType::get(context, 64),
                      types);
}

LogicalResult ArgMinOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, typeOf(adaptor.getInput()).getShape(),
                      static_cast<int64_t>(adaptor.getAxis()), IntegerType::get(context, 64),
                      types);
}

static ShardingRule shardingOfSearch(Operation *op, int64_t searched) {
  ShardingRule rule = ShardingRule::collecting(op);
  for (int64_t axis : llvm::seq(typeOf(op->getResult(0)).getRank()))
    rule.add(axis + (axis >= searched ? 1 : 0), axis);
  return rule;
}

ShardingRule ArgMaxOp::getShardingRule(Dims &) {
  return shardingOfSearch(*this, getAxisAttr().getInt());
}

ShardingRule ArgMinOp::getShardingRule(Dims &) {
  return shardingOfSearch(*this, getAxisAttr().getInt());
}

/// The least index at which the extreme occurs.
static Expr indexOfExtreme(Reduction extreme, Expr x, int64_t axis) {
  if (isa<FloatType>(x.element()))
    x = x.compare(Comparison::Equal, x)
            .select(x, x.like(extreme == Reduction::Max ? -HUGE_VAL : HUGE_VAL));
  Expr size = x.dim(axis);
  Expr indices = x.builder().iota(size, size.element()).expandDims(axesBut(axis, x.rank()));
  return x.compare(Comparison::Equal, x.reduce(extreme, axis, /*keepDims=*/true))
      .select(indices, x.builder().integer(INT64_MAX))
      .reduce(Reduction::Min, axis);
}

Value ArgMaxOp::decompose(ExprBuilder &builder) {
  return indexOfExtreme(Reduction::Max, widened(builder(getInput())), getAxisAttr().getInt());
}

Value ArgMinOp::decompose(ExprBuilder &builder) {
  return indexOfExtreme(Reduction::Min, widened(builder(getInput())), getAxisAttr().getInt());
}

static LogicalResult inferRows(OptionalLocation location, Type input,
                               SmallVectorImpl<Type> &types) {
  if (cast<ShapedType>(input).getRank() == 0)
    return emitOptionalError(location, "a scalar has no axis to normalize along");
  types.push_back(input);
  return success();
}

LogicalResult SoftmaxOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  return inferRows(location, adaptor.getInput().getType(), types);
}

static Expr alongRows(Reduction reduction, Expr x) {
  return x.reduce(reduction, x.rank() - 1, /*keepDims=*/true);
}

/// Whether the op's rows would be too long for a GPU's fused loops. It has a kernel for those.
static bool needsRowKernel(Operation *op, Value input) {
  return gpu::isForGpu(op) && !gpu::rowsFitRegisters(typeOf(input));
}

void SoftmaxOp::differentiate(Backward &backward) {
  backward.propagate(*this, [](unsigned, Expr, Expr y, Expr dy) {
    return (dy - alongRows(Reduction::Sum, dy * y)) * y;
  });
}

Value SoftmaxOp::decompose(ExprBuilder &builder) {
  if (needsRowKernel(*this, getInput()))
    return {};
  Expr x = widened(builder(getInput()));
  Expr powers = apply<ExpOp>(x - alongRows(Reduction::Max, x));
  return powers * (1 / alongRows(Reduction::Sum, powers));
}

LogicalResult LogSoftmaxOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferRows(location, adaptor.getInput().getType(), types);
}

void LogSoftmaxOp::differentiate(Backward &backward) {
  backward.propagate(*this, [](unsigned, Expr, Expr y, Expr dy) {
    return dy - (apply<ExpOp>(y) * alongRows(Reduction::Sum, dy));
  });
}

static Expr expandLogSoftmax(Expr x) {
  Expr shifted = x - alongRows(Reduction::Max, x);
  return shifted - apply<LogOp>(alongRows(Reduction::Sum, apply<ExpOp>(shifted)));
}

Value LogSoftmaxOp::decompose(ExprBuilder &builder) {
  return needsRowKernel(*this, getInput()) ? Expr()
                                           : expandLogSoftmax(widened(builder(getInput())));
}

LogicalResult CrossEntropyOp::inferReturnTypes(MLIRContext *, OptionalLocation location,
                                               Adaptor adaptor, SmallVectorImpl<Type> &types) {
  RankedTensorType logits = typeOf(adaptor.getLogits());
  SmallVector<Type> terms;
  if (failed(inferRows(location, logits, terms)) ||
      failed(inferBroadcast(location, adaptor.getOperands(), logits.getElementType(), terms)))
    return failure();
  types.push_back(logits.clone(cast<ShapedType>(terms.back()).getShape().drop_back()));
  return success();
}

SizeRule CrossEntropyOp::getSizeRule(unsigned, int64_t axis) {
  return SizeRule::broadcast(getOperands(), getType().getRank() - axis + 1);
}

ShardingRule CrossEntropyOp::getShardingRule(Dims &) {
  return ShardingRule::mixing(*this).addBroadcastAxes(getOperands(), /*ownOfOperands=*/1);
}

void CrossEntropyOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    Expr logits = backward.builder(getLogits());
    Expr spread = dy.expandDims(dy.rank());
    if (index == 1)
      return (-spread * apply<LogSoftmaxOp>(logits)).sumTo(x.shape());
    Expr weighted = spread * backward.builder(getLabels());
    return ((apply<SoftmaxOp>(logits) * alongRows(Reduction::Sum, weighted)) - weighted)
        .sumTo(x.shape());
  });
}

Value CrossEntropyOp::decompose(ExprBuilder &builder) {
  Expr logits = widened(builder(getLogits()));
  Expr logs =
      needsRowKernel(*this, logits) ? apply<LogSoftmaxOp>(logits) : expandLogSoftmax(logits);
  Expr terms = widened(builder(getLabels())) * -logs;
  return terms.reduce(Reduction::Sum, terms.rank() - 1);
}

LogicalResult ScanOp::verify() {
  if (getReduction() != Reduction::Sum && getReduction() != Reduction::Product)
    return emitOpError() << "takes a sum or a product, not a "
                         << stringifyReduction(getReduction());
  return checkAxes(getLoc(), static_cast<int64_t>(getAxis()), getType().getRank());
}

ShardingRule ScanOp::getShardingRule(Dims &) {
  return ShardingRule::mixing(*this).addAllBut(getAxisAttr().getInt());
}

static Expr gradientOfScan(ScanOp op, Expr x, Expr y, Expr dy) {
  auto axis = static_cast<int64_t>(op.getAxis());
  auto sumsBack = [&](Expr terms) {
    return terms.scan(Reduction::Sum, axis, op.getExclusive(), !op.getReverse());
  };
  if (op.getReduction() == Reduction::Sum)
    return sumsBack(dy);
  // The first zero cannot be divided by: it gets the products with 1 in its place. Later ones get
  // 0.
  Expr isZero = x.compare(Comparison::Equal, 0);
  Expr isFirstZero = apply<AndOp>(isZero, isZero.wide()
                                              .scan(Reduction::Sum, axis, true, op.getReverse())
                                              .compare(Comparison::Equal, 0));
  Expr others = isFirstZero.select(x.like(1), x)
                    .scan(Reduction::Product, axis, op.getExclusive(), op.getReverse());
  return isZero.select(zeroUnless(isFirstZero, sumsBack(dy * others)), sumsBack(dy * y) / x);
}

void ScanOp::differentiate(Backward &backward) {
  backward.propagate(
      *this, [&](unsigned, Expr x, Expr y, Expr dy) { return gradientOfScan(*this, x, y, dy); });
}

Value ScanOp::decompose(ExprBuilder &builder) { return inWideType(*this, builder); }

LogicalResult TopKOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  SmallVector<int64_t> shape(typeOf(adaptor.getInput()).getShape());
  if (shape.empty())
    return emitOptionalError(location, "a scalar has no axis to search along");
  // The count may stop being a constant, so only its user can declare a more exact type.
  shape.back() = ShapedType::kDynamic;
  types.push_back(RankedTensorType::get(shape, IntegerType::get(context, 64)));
  return success();
}

SizeRule TopKOp::getSizeRule(unsigned, int64_t axis) {
  return axis + 1 < getType().getRank() ? SizeRule::of(getInput(), axis) : SizeRule::opaque();
}

} // namespace dtf
