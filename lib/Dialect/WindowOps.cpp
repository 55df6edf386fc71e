#include "OpHelpers.h"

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

LogicalResult UnpoolOp::verify() {
  if (getReduction() == Reduction::Max && !getGuide())
    return emitOpError() << "needs the image that a max was taken of";
  return success(
      succeeded(verifyPooling(*this, getReduction(), getResult(), getGuide())) &&
      succeeded(verifyOutput(*this, inferPool(getLoc(), getWindow(), getResult()), getOutput())));
}

} // namespace dtf
