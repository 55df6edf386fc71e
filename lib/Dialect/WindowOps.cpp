#include "OpHelpers.h"

#include "dtf/Dialect/Fusion.h"

using namespace mlir;

namespace dtf {

/// The type of what a window of `taps` makes of an image; null after an error.
static RankedTensorType inferSwept(OptionalLocation location, const Window &window,
                                   RankedTensorType image, ArrayRef<int64_t> taps,
                                   int64_t channels) {
  SmallVector<int64_t> shape{image.getDimSize(0), ShapedType::kDynamic, ShapedType::kDynamic,
                             channels};
  for (size_t axis : {0, 1}) {
    if (image.isDynamicDim(1 + axis) || ShapedType::isDynamic(taps[axis]))
      continue;
    Result<Slide> slide = window.along(axis, image.getDimSize(1 + axis), taps[axis]);
    if (!slide.ok()) {
      (void)emitOptionalError(location, slide.status().message());
      return {};
    }
    shape[1 + axis] = slide->output;
  }
  return image.clone(shape);
}

static bool areImages(ValueRange operands) {
  return llvm::all_of(operands, [](Value operand) { return typeOf(operand).getRank() == 4; });
}

static RankedTensorType inferConv(OptionalLocation location, const Window &window, Value image,
                                  Value filter) {
  bool fits = areImages({image, filter});
  ArrayRef<int64_t> taps = typeOf(filter).getShape();
  if (fits && !typeOf(image).isDynamicDim(3) && ShapedType::isStaticShape(taps.take_back(2)))
    fits =
        Sweep::ofConvolution({}, {1, 1, 1, typeOf(image).getDimSize(3)}, {1, 1, taps[2], taps[3]})
            .ok();
  if (fits)
    return inferSwept(location, window, typeOf(image), taps, taps[3]);
  (void)emitOptionalError(location, "cannot convolve ", image.getType(), " with the filter ",
                          filter.getType());
  return {};
}

static RankedTensorType inferPool(OptionalLocation location, const Window &window, Value image) {
  if (areImages(image))
    return inferSwept(location, window, typeOf(image), window.size, typeOf(image).getDimSize(3));
  (void)emitOptionalError(location, "cannot pool ", image.getType(), ", whose rank is not 4");
  return {};
}

static LogicalResult verifyOutput(Operation *op, Type inferred, Value output) {
  if (inferred && !mayBeEqual(inferred, output.getType()))
    return op->emitOpError() << "has the output " << output.getType() << " where its image gives "
                             << inferred;
  return success(static_cast<bool>(inferred));
}

LogicalResult ConvOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  types.push_back(
      inferConv(location, adaptor.getWindow(), adaptor.getImage(), adaptor.getFilter()));
  return success(static_cast<bool>(types.back()));
}

LogicalResult ConvTransposeOp::verify() {
  return verifyOutput(*this, inferConv(getLoc(), getWindow(), getResult(), getFilter()),
                      getOutput());
}

LogicalResult ConvFilterOp::verify() {
  return verifyOutput(*this, inferConv(getLoc(), getWindow(), getImage(), getResult()),
                      getOutput());
}

/// For the batch, the height or the width.
static SizeRule sizeOfSwept(WindowOpInterface op, int64_t axis) {
  Window window = op.getWindow();
  Value image = op->getOperand(0);
  if (axis == 0)
    return SizeRule::of(image, axis);
  int64_t taps = isa<PoolOp>(op.getOperation()) ? window.size[axis - 1]
                                                : typeOf(op->getOperand(1)).getDimSize(axis - 1);
  int64_t padding = window.padding[(2 * axis) - 2] + window.padding[(2 * axis) - 1];
  bool isMadeUpFor =
      taps > 0 && taps <= INT32_MAX && padding == (taps - 1) * window.dilations[axis - 1];
  if (window.strides[axis - 1] == 1 && (window.isSame || isMadeUpFor))
    return SizeRule::of(image, axis);
  return {SizeRule::Kind::Strided, {{image, axis}}, window.strides[axis - 1]};
}

SizeRule sizeOfConvolution(WindowOpInterface op, int64_t axis) {
  return axis == 3 ? SizeRule::of(op->getOperand(1), axis) : sizeOfSwept(op, axis);
}

SizeRule ConvOp::getSizeRule(unsigned, int64_t axis) { return sizeOfConvolution(*this, axis); }

ShardingRule ConvOp::getShardingRule(Dims &) { return ShardingRule::mixing(*this).add({0}, 0); }

ShardingRule ConvTransposeOp::getShardingRule(Dims &) {
  return ShardingRule::collecting(*this).add({0}, 0);
}

ShardingRule ConvFilterOp::getShardingRule(Dims &) {
  return ShardingRule::collecting(*this).addReduced({0, 0});
}

void ConvOp::estimateWork(WorkEstimate &work) {
  work.convolve(getResult(), getFilter(), getWindow());
}

void ConvTransposeOp::estimateWork(WorkEstimate &work) {
  work.convolve(getOutput(), getFilter(), getWindow());
}

void ConvFilterOp::estimateWork(WorkEstimate &work) {
  work.convolve(getOutput(), getResult(), getWindow());
}

// The three ops are one trilinear form of an image, a filter and an output, each solved for one. So
// the gradients of each are the other two.

void ConvOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    return index == 0 ? convTranspose(dy, backward.builder(getFilter()), x.shape(), getWindow())
                      : convFilter(backward.builder(getImage()), dy, x.shape(), getWindow());
  });
}

void ConvTransposeOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    return index == 0 ? backward.builder.make<ConvOp>(dy, getFilter(), getWindow())
                      : convFilter(dy, backward.builder(getOutput()), x.shape(), getWindow());
  });
}

void ConvFilterOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    return index == 0 ? convTranspose(backward.builder(getOutput()), dy, x.shape(), getWindow())
                      : backward.builder.make<ConvOp>(getImage(), dy, getWindow());
  });
}

static Exprs givenShapeOf(Operation *op, ExprBuilder &builder) {
  auto open = cast<SizedOpInterface>(op).getSizes().begin();
  return llvm::map_to_vector(typeOf(op->getResult(0)).getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? builder(*open++) : builder.integer(size);
  });
}

/// The depthwise kernels have one output for each channel. For several, the channels are repeated.
static Expr withoutMultiplier(Operation *op, ExprBuilder &builder) {
  Expr first = builder(op->getOperand(0));
  Expr second = builder(op->getOperand(1));
  Expr image = isa<ConvTransposeOp>(op) ? builder(op->getResult(0)) : first;
  RankedTensorType filter = typeOf(isa<ConvFilterOp>(op) ? builder(op->getResult(0)) : second);
  int64_t channels = image.type().getDimSize(3);
  if (!isa<FloatType>(image.element()) || filter.getDimSize(2) != 1 || channels < 2 ||
      filter.getDimSize(3) <= channels)
    return {};
  Window window = cast<WindowOpInterface>(op).getWindow();
  Exprs shape = isa<ConvTransposeOp>(op) ? givenShapeOf(op, builder) : Exprs(image.shape());
  Exprs split = shape;
  split.push_back(builder.integer(filter.getDimSize(3) / channels));
  shape[3] = builder.integer(filter.getDimSize(3));
  if (isa<ConvTransposeOp>(op))
    return convTranspose(widened(first), widened(second), shape, window)
        .reshape(split)
        .reduce(Reduction::Sum, 4);
  Expr repeated = widened(image).expandDims(4).broadcast(split).reshape(shape);
  return isa<ConvOp>(op) ? builder.make<ConvOp>(repeated, widened(second), window)
                         : convFilter(repeated, widened(second), givenShapeOf(op, builder), window);
}

static Value decomposeConvolution(Operation *op, ExprBuilder &builder) {
  if (Expr depthwise = withoutMultiplier(op, builder))
    return depthwise;
  return takesFloats(op) && gpu::isForGpu(op) ? Expr() : inWideType(op, builder);
}

Value ConvOp::decompose(ExprBuilder &builder) { return decomposeConvolution(*this, builder); }

Value ConvTransposeOp::decompose(ExprBuilder &builder) {
  return decomposeConvolution(*this, builder);
}

Value ConvFilterOp::decompose(ExprBuilder &builder) { return decomposeConvolution(*this, builder); }

LogicalResult WideningConvOp::inferReturnTypes(MLIRContext *context, OptionalLocation location,
                                               Adaptor adaptor, SmallVectorImpl<Type> &types) {
  Value image = adaptor.getImage(), filter = adaptor.getFilter();
  RankedTensorType type = inferConv(location, adaptor.getWindow(), image, filter);
  if (!type)
    return failure();
  if (failed(verifyCompatibleDims({typeOf(image).getDimSize(3), typeOf(filter).getDimSize(2)})))
    return emitOptionalError(location, "a widening convolution has one group, but ",
                             image.getType(), " has more channels than ", filter.getType());
  types.push_back(type.clone(IntegerType::get(context, 32)));
  return success();
}

SizeRule WideningConvOp::getSizeRule(unsigned, int64_t axis) {
  return sizeOfConvolution(*this, axis);
}

ShardingRule WideningConvOp::getShardingRule(Dims &) {
  return ShardingRule::mixing(*this).add({0}, 0);
}

void WideningConvOp::estimateWork(WorkEstimate &work) {
  work.convolve(getResult(), getFilter(), getWindow());
}

Value WideningConvOp::decompose(ExprBuilder &builder) {
  if (!gpu::isForGpu(*this))
    return {};
  Type exact = builder.getF64Type();
  Expr filter = builder(getFilter()).to(exact), fill = builder(getFill()).to(exact);
  return builder.make<ConvOp>(builder(getImage()).to(exact) - fill, filter, getWindow()) +
         (fill * filter.reduce(Reduction::Sum, {0, 1, 2}));
}

LogicalResult PoolOp::inferReturnTypes(MLIRContext *, OptionalLocation location, Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  types.push_back(inferPool(location, adaptor.getWindow(), adaptor.getImage()));
  return success(static_cast<bool>(types.back()));
}

static LogicalResult verifyPooling(Operation *op, Reduction reduction, Value image, Value guide) {
  if (reduction != Reduction::Max &&
      (!isa<FloatType>(getElementTypeOrSelf(image)) ||
       (reduction != Reduction::Sum && reduction != Reduction::Mean)))
    return op->emitOpError() << "takes a max, or the mean or the sum of floats";
  if (getElementTypeOrSelf(image).isUnsignedInteger(64))
    return op->emitOpError() << "does not take ui64";
  if (guide && (reduction != Reduction::Max || !mayBeEqual(guide.getType(), image.getType())))
    return op->emitOpError() << "can only be a max by an image like " << image.getType();
  return success();
}

LogicalResult PoolOp::verify() {
  return verifyPooling(*this, getReduction(), getImage(), getGuide());
}

SizeRule PoolOp::getSizeRule(unsigned, int64_t axis) {
  return axis == 3 ? SizeRule::of(getImage(), axis) : sizeOfSwept(*this, axis);
}

ShardingRule PoolOp::getShardingRule(Dims &) {
  return ShardingRule::mixing(*this).add({0, getGuide() ? 0 : Factor::kNone}, 0);
}

/// A guide only chooses, so its gradient is zero.
void PoolOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    Expr guide = getGuide()                         ? backward.builder(getGuide())
                 : getReduction() == Reduction::Max ? x
                                                    : Expr();
    return index == 0 ? unpool(getReduction(), dy, guide, x.shape(), getWindow()) : Expr();
  });
}

/// A GPU's kernels widen the floats that they load, but take every integer to have a sign.
static bool hasGpuKernel(Operation *pooling) {
  return gpu::isForGpu(pooling) && !getElementTypeOrSelf(pooling->getResult(0)).isUnsignedInteger();
}

/// A maximum starts from the lowest finite value, which must be that of the type that was asked
/// for.
Value PoolOp::decompose(ExprBuilder &builder) {
  bool comparesBytes = getType().getElementType().isInteger(8) && !getGuide();
  if (gpu::isForGpu(*this) ? hasGpuKernel(*this) : comparesBytes)
    return {};
  Expr wide = inWideType(*this, builder);
  auto real = dyn_cast<FloatType>(getType().getElementType());
  if (!wide || !real || getReduction() != Reduction::Max || getGuide())
    return wide;
  return apply<MaximumOp>(
      wide, APFloat::getLargest(real.getFloatSemantics(), /*Negative=*/true).convertToDouble());
}

LogicalResult UnpoolOp::verify() {
  if (getReduction() == Reduction::Max && !getGuide())
    return emitOpError() << "needs the image that a max was taken of";
  return success(
      succeeded(verifyPooling(*this, getReduction(), getResult(), getGuide())) &&
      succeeded(verifyOutput(*this, inferPool(getLoc(), getWindow(), getResult()), getOutput())));
}

ShardingRule UnpoolOp::getShardingRule(Dims &) {
  return ShardingRule::collecting(*this).add({0, getGuide() ? 0 : Factor::kNone}, 0);
}

void UnpoolOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr, Expr, Expr dy) {
    return index == 0 ? pool(getReduction(), dy, backward.builder(getGuide()), getWindow())
                      : Expr();
  });
}

Value UnpoolOp::decompose(ExprBuilder &builder) {
  return hasGpuKernel(*this) ? Expr() : inWideType(*this, builder);
}

} // namespace dtf
