// Keras and other frameworks pad an image with zeros in an op of its own, which copies it once for
// each axis. A convolution can pad as it reads, and so can its gradients.

#include "Patterns.h"

#include "dtf/Dialect/Dims.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// The size along `axis` of a tensor of zeros; nothing if it is open, or the tensor is another.
std::optional<int64_t> widthOfZeros(Value part, int64_t axis) {
  auto broadcast = part.getDefiningOp<BroadcastOp>();
  if (typeOf(part).isDynamicDim(axis) ||
      !matchPattern(broadcast ? broadcast.getInput() : part, m_AnyZeroFloat()))
    return std::nullopt;
  return typeOf(part).getDimSize(axis);
}

/// For a convolution, or for the gradient of its filter.
template <typename Op>
struct AbsorbPadding : Pattern<Op> {
  using Pattern<Op>::Pattern;

  LogicalResult matchAndRewrite(Op conv, PatternRewriter &rewriter) const override {
    auto concat = dyn_cast_if_present<ConcatOp>(conv.getImage().getDefiningOp());
    Window window = conv.getWindow();
    auto canAbsorb = [&](OpOperand &use) {
      Operation *user = use.getOwner();
      return isa<ConvOp, ConvFilterOp>(user) && use.getOperandNumber() == 0 &&
             !cast<WindowOpInterface>(user).getWindow().isSame &&
             this->log.mayCombine(concat, user);
    };
    if (!concat || !llvm::all_of(concat->getUses(), canAbsorb))
      return failure();
    auto axis = static_cast<int64_t>(concat.getAxis());
    if (axis != 1 && axis != 2)
      return failure();
    Value image;
    for (Value part : concat->getOperands()) {
      if (std::optional<int64_t> width = widthOfZeros(part, axis))
        window.padding[(2 * (axis - 1)) + (image ? 1 : 0)] += *width;
      else if (std::exchange(image, part))
        return failure();
    }
    // The convolution may need a size that only the zeros declare.
    auto declaresAll = [&] {
      return llvm::all_of(llvm::seq<int64_t>(4), [&](int64_t other) {
        return typeOf(image).isDynamicDim(other) == concat.getType().isDynamicDim(other);
      });
    };
    if (!image || !declaresAll() || !window.check().ok())
      return failure();
    rewriter.modifyOpInPlace(conv, [&] {
      conv.getImageMutable().assign(image);
      conv.setWindow(window);
    });
    eraseIfUnused(rewriter, concat);
    return success();
  }
};

/// The gradient of the padding cuts the borders off that of the image.
struct AbsorbCropping : Pattern<SliceOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(SliceOp slice, PatternRewriter &rewriter) const override {
    auto conv = slice.getInput().getDefiningOp<ConvTransposeOp>();
    if (!conv || !conv->hasOneUse() || conv.getWindow().isSame || !log.mayCombine(conv, slice))
      return failure();
    Dims dims;
    Window window = conv.getWindow();
    for (auto [axis, first, step, part, whole] : llvm::enumerate(
             slice.getStarts(), slice.getSteps(), dims.shapeOf(slice), dims.shapeOf(conv))) {
      int64_t start = splatIntegerOf(first).value_or(-1);
      if (step != 1 || start < 0 ||
          slice.getType().isDynamicDim(axis) != conv.getType().isDynamicDim(axis))
        return failure();
      if (start == 0 && part == whole)
        continue;
      if (axis == 0 || axis == 3 || conv.getType().isDynamicDim(axis) || part.size == 0 ||
          start > whole.size - part.size)
        return failure();
      window.padding[2 * (axis - 1)] += start;
      window.padding[(2 * (axis - 1)) + 1] += whole.size - part.size - start;
    }
    if (!window.check().ok())
      return failure();
    rewriter.modifyOpInPlace(conv, [&] {
      conv.setWindow(window);
      conv.getResult().setType(slice.getType());
    });
    rewriter.replaceOp(slice, conv);
    return success();
  }
};

} // namespace

void addPaddingPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<AbsorbPadding<ConvOp>, AbsorbPadding<ConvFilterOp>, AbsorbCropping>(
      patterns.getContext(), log);
}

} // namespace dtf::optimize
