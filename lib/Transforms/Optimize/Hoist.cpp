#include "dtf/Transforms/Optimize/ConstantWork.h"
#include "dtf/Transforms/Optimize/Passes.h"

using namespace mlir;

namespace dtf::optimize {

#define GEN_PASS_DEF_HOISTCONSTANTWORKPASS
#include "dtf/Transforms/Optimize/Passes.h.inc"

/// Builds a `dtf.once` with copies of the group's ops, in front of its first root.
static OnceOp copyIntoOnce(const ConstantWork::Group &group) {
  auto results =
      llvm::map_to_vector(group.roots, [](Operation *root) -> Value { return root->getResult(0); });
  OpBuilder builder(group.roots.front());
  auto once =
      OnceOp::create(builder, group.roots.front()->getLoc(), ValueRange(results).getTypes());
  builder.createBlock(&once.getRegion());
  IRMapping copies;
  for (Operation *op : group.ops)
    builder.clone(*op, copies);
  YieldOp::create(builder, once.getLoc(),
                  llvm::map_to_vector(results, [&](Value each) { return copies.lookup(each); }));
  return once;
}

namespace {

struct HoistConstantWorkPass : impl::HoistConstantWorkPassBase<HoistConstantWorkPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !deviceOf(function))
      return markAllAnalysesPreserved();
    ConstantWork work(function.front());
    // One group's root may be a small value that another has too, so all are copied first.
    SmallVector<OnceOp> regions = llvm::map_to_vector(work.groups(), copyIntoOnce);
    DenseSet<Operation *> copied;
    for (auto [group, once] : llvm::zip(work.groups(), regions)) {
      for (auto [root, result] : llvm::zip(group.roots, once.getResults()))
        root->getResult(0).replaceAllUsesWith(result);
      copied.insert_range(group.ops);
    }
    SmallVector<Operation *> originals;
    forEachScheduledOp(function.front(), [&](Operation *op) {
      if (copied.contains(op))
        originals.push_back(op);
    });
    for (Operation *op : llvm::reverse(originals))
      if (op->use_empty())
        op->erase();
    numRegions += regions.size();
  }
};

} // namespace
} // namespace dtf::optimize
