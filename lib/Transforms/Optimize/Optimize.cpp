#include "Patterns.h"

#include "dtf/Transforms/Optimize/Passes.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dtf::optimize {

#define GEN_PASS_DEF_OPTIMIZEPASS
#include "dtf/Transforms/Optimize/Passes.h.inc"

void forwardValue(RewriterBase &rewriter, const NodeLog &log, Operation *op, Value value) {
  Operation *source = value.getDefiningOp();
  if (log.hasRequest(op) && !(source && log.haveSameRequest(source, op)))
    value = createLike<IdentityOp>(rewriter, op, value.getType(), value, ValueRange());
  rewriter.replaceOp(op, value);
}

namespace {

struct OptimizePass : impl::OptimizePassBase<OptimizePass> {
  using Base::Base;

  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || deviceOf(function) || function->hasAttr(kCallerAttr))
      return markAllAnalysesPreserved();
    NodeLog log(function, [&](Operation *op) {
      return (isKept && isKept(op)) ||
             (!kept.empty() && llvm::is_contained(kept, nameIn(op->getLoc())));
    });
    // Attention goes first, since the others would change the pieces that it is known by.
    RewritePatternSet recognizers(&getContext()), patterns(&getContext());
    addAttentionPatterns(recognizers, log);
    addAttentionGradientPatterns(recognizers, log);
    rewrite(std::move(recognizers), log);
    addAttentionPatterns(patterns, log);
    addBroadcastPatterns(patterns, log);
    addPaddingPatterns(patterns, log);
    addReshapePatterns(patterns, log);
    addScalePatterns(patterns, log, function);
    addSinkingPatterns(patterns, log);
    addTransposePatterns(patterns, log);
    rewrite(std::move(patterns), log);
    log.finish();
  }

  void rewrite(RewritePatternSet patterns, NodeLog &log) {
    // Folding would merge equal constants, which may have to go different ways. The function is
    // right after each rewrite, so it does not matter whether the driver has found them all.
    (void)applyPatternsGreedily(
        getOperation(), std::move(patterns),
        GreedyRewriteConfig()
            .setUseTopDownTraversal()
            .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)
            .enableFolding(false)
            .enableConstantCSE(false)
            .setListener(&log));
  }

  std::function<bool(Operation *)> isKept;
};

} // namespace

std::unique_ptr<Pass> createOptimizePass(std::function<bool(Operation *)> isKept) {
  auto pass = std::make_unique<OptimizePass>();
  pass->isKept = std::move(isKept);
  return pass;
}

} // namespace dtf::optimize
