#include "../Waits.h"

#include "dtf/Dialect/Fusion.h"
#include "dtf/Support/Shortcuts.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEUPDATESPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

using Waits = DenseMap<Operation *, BitVector>;

/// Null unless one pays.
Operation *findProduct(UpdateOp update, Waits &waits) {
  // A smaller gradient stays in the cache until it is needed.
  constexpr int64_t leastElements = 1 << 18;
  for (Value input : inputsOf(update)) {
    Operation *op = input.getDefiningOp();
    auto isInside = [&](Operation *user) { return user->getParentOp() == update; };
    if (op && op->getBlock() == update->getBlock() && canFeedBlocks(op, update) &&
        llvm::all_of(op->getUsers(), isInside) && typeOf(input).getNumElements() >= leastElements &&
        typeOf(op->getOperand(0)).getDimSize(0) <= shortcuts::kMostDepthForUpdates &&
        waits[update].subsetOf(waits[op]))
      return op;
  }
  return nullptr;
}

/// The update would now start beside the product that passes the gradient on to the layer before,
/// and that one's snapshot of the weights would make it copy them.
void awaitReaders(UpdateOp update, Waits &waits) {
  OpBuilder builder(update);
  for (Value variable : llvm::to_vector(update.getVariables()))
    for (Operation *user : variable.getUsers())
      if (auto read = dyn_cast<ReadOp>(user))
        for (Operation *reader : read.getResult().getUsers())
          if (auto matmul = dyn_cast<MatmulOp>(reader);
              matmul && matmul.getTransposeB() && reader->getBlock() == update->getBlock() &&
              reader->isBeforeInBlock(update) && waits[reader].subsetOf(waits[update]))
            update.getAfterMutable().append(
                AwaitOp::create(builder, reader->getLoc(), reader->getResult(0)).getResult());
}

struct FuseUpdatesPass : impl::FuseUpdatesPassBase<FuseUpdatesPass> {
  void runInOrder() override {
    if (getOperation().isExternal())
      return markAllAnalysesPreserved();
    forEachScheduledBlock(getOperation().front(), [&](Block &block) {
      Waits waits = findWaits(block);
      for (UpdateOp update : block.getOps<UpdateOp>()) {
        Operation *product = findProduct(update, waits);
        if (!product)
          continue;
        product->moveBefore(&update.getBody()->front());
        awaitReaders(update, waits);
        ++numFused;
      }
    });
  }
};

} // namespace
} // namespace dtf
