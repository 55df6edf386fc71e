#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_SCHEDULEPASS
#include "dtf/Transforms/Passes.h.inc"

static void schedule(Block &block) {
  DenseSet<Operation *> urgent;
  SmallVector<Operation *> later;
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    bool sends = op.walk([](SendOp) { return WalkResult::interrupt(); }).wasInterrupted();
    if (sends || urgent.contains(&op) || isa<OriginOp>(op))
      urgent.insert_range(producersOf(&op));
    else
      later.push_back(&op);
  }
  for (Operation *op : llvm::reverse(later))
    op->moveBefore(block.getTerminator());
}

namespace {

struct SchedulePass : impl::SchedulePassBase<SchedulePass> {
  void runInOrder() override {
    if (!getOperation().isExternal())
      forEachScheduledBlock(getOperation().front(), schedule);
  }
};

} // namespace
} // namespace dtf
