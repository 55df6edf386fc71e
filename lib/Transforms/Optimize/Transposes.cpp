// Patterns on a transpose and its neighbours.

#include "Transposes.h"

using namespace mlir;

namespace dtf::optimize {

Axes composed(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  return llvm::map_to_vector(second, [&](int64_t axis) { return first[axis]; });
}

static SmallVector<int64_t> paddedShapeOf(RankedTensorType type, size_t rank) {
  SmallVector<int64_t> shape(rank - type.getRank(), 1);
  llvm::append_range(shape, type.getShape());
  return shape;
}

RankedTensorType permuted(RankedTensorType type, ArrayRef<int64_t> axes) {
  return type.clone(composed(paddedShapeOf(type, axes.size()), axes));
}

bool movesElements(RankedTensorType type, ArrayRef<int64_t> axes) {
  SmallVector<int64_t> shape = paddedShapeOf(type, axes.size());
  return !llvm::is_sorted(
      llvm::filter_to_vector(axes, [&](int64_t axis) { return shape[axis] != 1; }));
}

static Axes unitAxesOf(RankedTensorType type) {
  return llvm::filter_to_vector(llvm::seq(type.getRank()),
                                [&](int64_t axis) { return type.getDimSize(axis) == 1; });
}

Value permute(RewriterBase &rewriter, Operation *model, Value input, ArrayRef<int64_t> axes) {
  RankedTensorType from = typeOf(input), to = permuted(from, axes);
  if (movesElements(from, axes)) {
    if (int64_t missing = to.getRank() - from.getRank())
      input =
          createLike<ExpandDimsOp>(rewriter, model, from.clone(paddedShapeOf(from, axes.size())),
                                   input, llvm::to_vector(llvm::seq(missing)));
    return createLike<TransposeOp>(rewriter, model, to, input, axes);
  }
  if (from == to && (llvm::is_sorted(axes) || from.hasStaticShape()))
    return input;
  // Unlike a reshape, these two need no sizes, and fuse with their neighbours.
  if (Axes dropped = unitAxesOf(from); !dropped.empty()) {
    auto shape = llvm::filter_to_vector(from.getShape(), [](int64_t size) { return size != 1; });
    input = createLike<SqueezeOp>(rewriter, model, from.clone(shape), input, dropped);
  }
  return createLike<ExpandDimsOp>(rewriter, model, to, input, unitAxesOf(to));
}

TransposeOp asPlainTranspose(Operation *op) {
  auto transpose = dyn_cast_if_present<TransposeOp>(op);
  if (!transpose ||
      transpose.getType() != permuted(transpose.getInput().getType(), transpose.getAxes()))
    return {};
  return transpose;
}

namespace {

/// Two transposes in a row are one, or none.
struct MergeTransposes : Pattern<TransposeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(TransposeOp outer, PatternRewriter &rewriter) const override {
    TransposeOp inner = asPlainTranspose(outer.getInput().getDefiningOp());
    if (!inner || !asPlainTranspose(outer) || !log.mayCombine(inner, outer))
      return failure();
    forwardValue(
        rewriter, log, outer,
        permute(rewriter, outer, inner.getInput(), composed(inner.getAxes(), outer.getAxes())));
    return success();
  }
};

/// A transpose of axes of size 1 only changes the shape.
struct TransposeToView : Pattern<TransposeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    if (movesElements(op.getInput().getType(), op.getAxes()) || !asPlainTranspose(op) ||
        !log.mayChange(op))
      return failure();
    forwardValue(rewriter, log, op, permute(rewriter, op, op.getInput(), op.getAxes()));
    return success();
  }
};

/// A size needs no transposition.
struct SizeBeforeTranspose : Pattern<DimOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(DimOp op, PatternRewriter &rewriter) const override {
    TransposeOp transpose = asPlainTranspose(op.getInput().getDefiningOp());
    if (!transpose || !log.mayChange(op) || !log.mayChange(transpose))
      return failure();
    rewriter.modifyOpInPlace(op, [&] {
      op.setAxis(transpose.getAxes()[op.getAxis()]);
      op.getInputMutable().assign(transpose.getInput());
    });
    eraseIfUnused(rewriter, transpose);
    return success();
  }
};

/// Products read a transposed matrix where it is.
struct TransposeToFlags : Pattern<TransposeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    ArrayRef<int64_t> axes = op.getAxes();
    int64_t rank = std::ssize(axes);
    if (rank < 2 || axes.back() != rank - 2 || !llvm::is_sorted(axes.drop_back()) ||
        !asPlainTranspose(op) || !log.mayChange(op) ||
        !llvm::all_of(op->getUses(), [&](OpOperand &use) { return canAbsorb(op, use); }))
      return failure();
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
      auto product = cast<MatmulOp>(use.getOwner());
      rewriter.modifyOpInPlace(product, [&] {
        use.set(op.getInput());
        if (use.getOperandNumber() == 0)
          product.setTransposeA(!product.getTransposeA());
        else
          product.setTransposeB(!product.getTransposeB());
      });
    }
    rewriter.eraseOp(op);
    return success();
  }

  bool canAbsorb(TransposeOp op, OpOperand &use) const {
    auto product = dyn_cast<MatmulOp>(use.getOwner());
    if (!product || !log.mayChange(product) || !log.haveSameRequest(op, product))
      return false;
    // A batch that meets a single matrix is one tall product, but only if it is not transposed.
    return use.getOperandNumber() == 1 || product.getTransposeA() ||
           typeOf(product.getA()).getRank() <= typeOf(product.getB()).getRank();
  }
};

} // namespace

void addTransposePatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<MergeTransposes, SizeBeforeTranspose, TransposeToFlags>(patterns.getContext(), log,
                                                                       /*benefit=*/3);
  // A view would not be sunk, so this comes after the sinking.
  patterns.add<TransposeToView>(patterns.getContext(), log, /*benefit=*/1);
}

} // namespace dtf::optimize
