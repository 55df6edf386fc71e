#include "dtf/Dialect/Datasets.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FLATTENSCOPESPASS
#include "dtf/Transforms/Passes.h.inc"

static void flatten(Block &block, DeviceAttr outerDevice, StringAttr outerGroup);

/// A stage's functions run where it does, so their ops ask for nothing. The resources that they
/// name have homes of their own, and move out in front of it.
static void flattenFunctions(Operation *stage) {
  for (Region &region : stage->getRegions()) {
    flatten(region.front(), {}, {});
    region.walk([&](Operation *op) {
      // An iterator without a name belongs to one call.
      auto iterator = dyn_cast<DataIteratorOp>(op);
      bool isLocal = iterator && iterator.getIsPrivate() && iterator.getSharedName().empty();
      if (isa<ResourceOpInterface>(op) && op->getNumRegions() == 0 && !isLocal)
        return op->moveBefore(stage);
      setDevice(op, {});
      op->removeDiscardableAttr(kGroupAttr);
    });
  }
}

static void flatten(Block &block, DeviceAttr outerDevice, StringAttr outerGroup) {
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isa<OriginOp>(op))
      continue;
    DeviceAttr device = deviceOf(&op) ? deviceOf(&op) : outerDevice;
    if (device != outerDevice && outerDevice)
      device = DeviceAttr::get(op.getContext(), device.getName().inside(outerDevice.getName()));
    StringAttr group = groupOf(&op) ? groupOf(&op) : outerGroup;
    if (!isControlFlow(&op)) {
      setDevice(&op, device);
      if (group)
        op.setDiscardableAttr(kGroupAttr, group);
      if (hasFunctions(&op))
        flattenFunctions(&op);
      continue;
    }
    setDevice(&op, {});
    op.removeDiscardableAttr(kGroupAttr);
    for (Region &region : op.getRegions())
      flatten(region.front(), device, group);
    if (auto scope = dyn_cast<ScopeOp>(op)) {
      IRRewriter rewriter(scope);
      Operation *yield = scope.getBody()->getTerminator();
      rewriter.inlineBlockBefore(scope.getBody(), scope);
      rewriter.replaceOp(scope, yield->getOperands());
      yield->erase();
    }
  }
}

namespace {

struct FlattenScopesPass : impl::FlattenScopesPassBase<FlattenScopesPass> {
  void runInOrder() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && !function->hasAttr(kCallerAttr))
        flatten(function.front(), {}, {});
  }
};

} // namespace
} // namespace dtf
