// Keras and other frameworks pad an image with zeros in an op of its own, which copies it once for
// each axis. A convolution can pad as it reads.

#include "Patterns.h"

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

struct AbsorbPadding : Pattern<ConvOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(ConvOp conv, PatternRewriter &rewriter) const override {
    auto concat = conv.getImage().getDefiningOp<ConcatOp>();
    Window window = conv.getWindow();
    if (!concat || !concat->hasOneUse() || window.isSame || !log.mayCombine(concat, conv))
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
    rewriter.eraseOp(concat);
    return success();
  }
};

} // namespace

void addPaddingPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<AbsorbPadding>(patterns.getContext(), log);
}

} // namespace dtf::optimize
