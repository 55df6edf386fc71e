#include "../Rewriting.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Expr.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Transforms/Passes.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEROTATIONSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// Null unless the value comes from an `Op`, and has no second use.
template <typename Op>
Op soleSourceOf(Value value) {
  return value.hasOneUse() ? value.getDefiningOp<Op>() : Op();
}

/// The tensor whose last axis `half` has the first or the second half of; or null.
Value wholeOf(Value half, bool isSecond) {
  auto slice = soleSourceOf<SliceOp>(half);
  if (!slice)
    return {};
  Dims dims;
  SmallVector<Dim> own = dims.shapeOf(half), whole = dims.shapeOf(slice.getInput());
  Dim length = own.pop_back_val(), depth = whole.pop_back_val();
  if (!length.isKnown() || !depth.isKnown() || depth.size != 2 * length.size || own != whole)
    return {};
  for (auto [axis, start, step] : llvm::enumerate(slice.getStarts(), slice.getSteps()))
    if (step != 1 || splatIntegerOf(start) != (isSecond && axis == own.size() ? length.size : 0))
      return {};
  return slice.getInput();
}

/// A tensor with the halves of its last axis exchanged.
struct Swap {
  static std::optional<Swap> of(Value value) {
    auto concat = soleSourceOf<ConcatOp>(value);
    if (!concat || concat->getNumOperands() != 2 || concat.getType().getRank() != 4 ||
        concat.getAxis() != 3)
      return std::nullopt;
    auto negation = soleSourceOf<NegOp>(concat->getOperand(0));
    Value whole = wholeOf(negation ? negation->getOperand(0) : concat->getOperand(0), true);
    if (!whole || whole != wholeOf(concat->getOperand(1), false))
      return std::nullopt;
    return Swap{whole, static_cast<bool>(negation)};
  }

  Value input;
  bool negates;
};

struct FuseRotation : OpRewritePattern<AddOp> {
  FuseRotation(MLIRContext *context, llvm::Statistic &count)
      : OpRewritePattern(context), count(count) {}

  LogicalResult matchAndRewrite(AddOp sum, PatternRewriter &rewriter) const override {
    Type element = sum.getType().getElementType();
    bool isNarrow = element.isF16() || element.isBF16();
    if (sum.getType().getRank() != 4 || !(element.isF32() || (isNarrow && gpu::isForGpu(sum))))
      return failure();
    for (unsigned term : {0, 1}) {
      auto straight = soleSourceOf<MulOp>(sum->getOperand(term));
      auto crossed = soleSourceOf<MulOp>(sum->getOperand(1 - term));
      for (unsigned factor = 0; straight && crossed && factor < 2; ++factor) {
        std::optional<Swap> swap = Swap::of(crossed->getOperand(factor));
        if (!swap || !llvm::is_contained(straight->getOperands(), swap->input))
          continue;
        Value cosines = straight->getOperand(straight->getOperand(0) == swap->input ? 1 : 0);
        if (succeeded(fuse(rewriter, sum, *swap, cosines, crossed->getOperand(1 - factor))))
          return success();
      }
    }
    return failure();
  }

  LogicalResult fuse(PatternRewriter &rewriter, AddOp sum, Swap swap, Value cosines,
                     Value sines) const {
    auto fits = [&](Value table) {
      return typeOf(table).getRank() > 0 &&
             typeOf(table).getShape().back() == typeOf(swap.input).getShape().back();
    };
    if (!fits(cosines) || !fits(sines))
      return failure();
    SmallVector<int64_t> axes{0, 1, 2, 3};
    if (auto transpose = swap.input.getDefiningOp<TransposeOp>();
        transpose && transpose.getAxes().back() == 3 && onlyMovesAxes(transpose)) {
      axes.assign(transpose.getAxes().begin(), transpose.getAxes().end());
      swap.input = transpose.getInput();
    }
    auto withFourAxes = [&](Value table) -> Value {
      auto added = llvm::to_vector(llvm::seq<int64_t>(4 - typeOf(table).getRank()));
      return added.empty() ? table : ExpandDimsOp::create(rewriter, sum.getLoc(), table, added);
    };
    cosines = withFourAxes(cosines);
    sines = withFourAxes(sines);
    rewriter.replaceOpWithNewOp<RotaryOp>(sum, sum.getType(), swap.input, cosines, sines, axes,
                                          swap.negates);
    ++count;
    return success();
  }

  /// One that declares a size which its input leaves open also checks that.
  static bool onlyMovesAxes(TransposeOp op) {
    return llvm::all_of(llvm::enumerate(op.getAxes()), [&](auto axis) {
      return op.getType().getDimSize(axis.index()) ==
             op.getInput().getType().getDimSize(axis.value());
    });
  }

  llvm::Statistic &count;
};

struct FuseRotationsPass : impl::FuseRotationsPassBase<FuseRotationsPass> {
  void runInOrder() override {
    if (getOperation().isExternal())
      return markAllAnalysesPreserved();
    SmallVector<Operation *> sums;
    forEachScheduledBlock(getOperation().front(),
                          [&](Block &block) { llvm::append_range(sums, block.getOps<AddOp>()); });
    RewritePatternSet patterns(&getContext());
    patterns.add<FuseRotation>(&getContext(), numFused);
    // The function is right after each rewrite, so it does not matter whether all were found.
    (void)applyOpPatternsGreedily(sums, std::move(patterns),
                                  GreedyRewriteConfig()
                                      .setScope(&getOperation().getBody())
                                      .enableFolding(false)
                                      .enableConstantCSE(false));
  }
};

} // namespace
} // namespace dtf
