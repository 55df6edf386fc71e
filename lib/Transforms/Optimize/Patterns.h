// What the patterns of `dtf-optimize` share.

#ifndef DTF_TRANSFORMS_OPTIMIZE_PATTERNS_H
#define DTF_TRANSFORMS_OPTIMIZE_PATTERNS_H

#include "NodeLog.h"

#include "dtf/Dialect/Tensors.h"

namespace dtf::optimize {

/// A pattern of `dtf-optimize`. It asks `log` before it combines ops, and builds with `createLike`.
template <typename Op>
class Pattern : public mlir::OpRewritePattern<Op> {
public:
  Pattern(mlir::MLIRContext *context, NodeLog &log, mlir::PatternBenefit benefit = 1)
      : mlir::OpRewritePattern<Op>(context, benefit), log(log) {}

protected:
  NodeLog &log;
};

// The families of patterns, each of which has its file.
void addAttentionPatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addAttentionGradientPatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addBroadcastPatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addPaddingPatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addReshapePatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addScalePatterns(mlir::RewritePatternSet &patterns, NodeLog &log, mlir::func::FuncOp function);
void addSinkingPatterns(mlir::RewritePatternSet &patterns, NodeLog &log);
void addTransposePatterns(mlir::RewritePatternSet &patterns, NodeLog &log);

/// Builds an op with the location, the request and the group of `model`.
template <typename Op, typename... Arguments>
Op createLike(mlir::RewriterBase &rewriter, mlir::Operation *model, Arguments &&...arguments) {
  auto op = Op::create(rewriter, model->getLoc(), std::forward<Arguments>(arguments)...);
  setDevice(op, deviceOf(model));
  if (mlir::StringAttr group = groupOf(model))
    op->setDiscardableAttr(kGroupAttr, group);
  return op;
}

/// Replaces `op` by an equal value. If the op also brought that to a device, an identity still
/// does.
void forwardValue(mlir::RewriterBase &rewriter, const NodeLog &log, mlir::Operation *op,
                  mlir::Value value);

/// The driver would only find it in its next round, and until then it would count as a user.
inline void eraseIfUnused(mlir::RewriterBase &rewriter, mlir::Operation *op) {
  if (op && mlir::isOpTriviallyDead(op))
    rewriter.eraseOp(op);
}

/// Whether the op gives its operand's elements, in their order, in another shape.
inline bool isView(mlir::Operation *op) {
  return llvm::isa_and_present<ReshapeOp, ExpandDimsOp, SqueezeOp>(op);
}

} // namespace dtf::optimize

#endif // DTF_TRANSFORMS_OPTIMIZE_PATTERNS_H
