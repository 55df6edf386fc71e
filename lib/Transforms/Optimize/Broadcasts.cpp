// TensorFlow's gradient of a mean tiles first and then divides, which repeats each division.

#include "Patterns.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

struct DivideBeforeBroadcast : Pattern<DivOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(DivOp op, PatternRewriter &rewriter) const override {
    Value divisor = op->getOperand(1);
    if (typeOf(divisor).getRank() > 0 || !isa<FloatType>(op.getType().getElementType()) ||
        op->getOperand(0).getType() != op.getType())
      return failure();
    // From the dividend up to the broadcast.
    SmallVector<Operation *> chain;
    for (Value value = op->getOperand(0); chain.empty() || !isa<BroadcastOp>(chain.back());
         value = chain.back()->getOperand(0)) {
      Operation *source = chain.emplace_back(value.getDefiningOp());
      if (!isa_and_present<BroadcastOp, SqueezeOp, ExpandDimsOp>(source) || !value.hasOneUse() ||
          !log.mayCombine(source, op))
        return failure();
    }
    Operation *broadcast = chain.back();
    auto quotient = createLike<DivOp>(rewriter, op, broadcast->getOperand(0), divisor);
    for (Operation *moved : llvm::reverse(chain))
      rewriter.moveOpBefore(moved, op);
    rewriter.modifyOpInPlace(broadcast, [&] { broadcast->setOperand(0, quotient); });
    rewriter.replaceOp(op, chain.front());
    return success();
  }
};

} // namespace

void addBroadcastPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<DivideBeforeBroadcast>(patterns.getContext(), log);
}

} // namespace dtf::optimize
