// Each reduction, in order, joins an earlier one that reads or writes one of its large inputs.

#include "../Waits.h"
#include "Merging.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEREDUCTIONSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// The totals of more would not fit a block's shared memory.
constexpr size_t kMaxReductions = 4;
constexpr size_t kMaxOpsInPass = 160;

/// Empty unless they are its first results, and it makes one pass.
SmallVector<ReduceOp> reductionsOf(Operation *op) {
  auto fusion = dyn_cast_if_present<FusionOp>(op);
  return fusion && !goesByRows(fusion) ? llvm::to_vector(fusion.getOps<ReduceOp>())
                                       : SmallVector<ReduceOp>();
}

/// Puts all reductions among the results first.
FusionOp withReductionsFirst(FusionOp fusion) {
  Operation *yield = &fusion.getBody()->back();
  auto order = llvm::to_vector(llvm::seq(fusion.getNumResults()));
  std::ranges::stable_partition(order, [&](unsigned index) {
    return isa_and_present<ReduceOp>(yield->getOperand(index).getDefiningOp());
  });
  yield->setOperands(
      llvm::map_to_vector(order, [&](unsigned index) { return yield->getOperand(index); }));
  Operation *sorted = rebuild(fusion, {}, yield->getOperandTypes());
  for (auto [index, result] : llvm::zip(order, sorted->getResults()))
    fusion.getResult(index).replaceAllUsesWith(result);
  fusion.erase();
  return cast<FusionOp>(sorted);
}

class ReductionFuser {
public:
  explicit ReductionFuser(Block &block) : block(block), waits(findWaits(block)) {}

  size_t run() {
    size_t merges = 0;
    for (FusionOp later : llvm::to_vector(block.getOps<FusionOp>())) {
      FusionOp earlier = reductionsOf(later).empty() ? nullptr : findSibling(later);
      if (!earlier)
        continue;
      BitVector own = waits[earlier];
      waits[withReductionsFirst(mergeFusions(earlier, later, /*place=*/earlier))] = own;
      ++merges;
    }
    return merges;
  }

private:
  FusionOp findSibling(FusionOp later) {
    Dims dims;
    for (Value input : inputsOf(later)) {
      if (!dims.haveSameShape(input, iterationSpaceOf(later)))
        continue;
      SmallVector<Operation *> candidates{input.getDefiningOp()};
      for (Operation *user : input.getUsers())
        candidates.push_back(user->getParentOp());
      for (Operation *earlier : candidates)
        if (!reductionsOf(earlier).empty() && canJoin(cast<FusionOp>(earlier), later, dims))
          return cast<FusionOp>(earlier);
    }
    return {};
  }

  bool canJoin(FusionOp earlier, FusionOp later, Dims &dims) {
    SmallVector<ReduceOp> first = reductionsOf(earlier), second = reductionsOf(later);
    if (earlier->getBlock() != &block || !earlier->isBeforeInBlock(later) ||
        !canShareAPass(first.front(), second.front()) ||
        first.size() + second.size() > kMaxReductions ||
        earlier.getBody()->getOperations().size() + later.getBody()->getOperations().size() >
            kMaxOpsInPass)
      return false;
    auto isReadyThere = [&](Value input) {
      Operation *source = input.getDefiningOp();
      if (source == earlier)
        return cast<OpResult>(input).getResultNumber() >= first.size();
      return !source || source->getBlock() != &block || source->isBeforeInBlock(earlier);
    };
    return dims.haveSameShape(iterationSpaceOf(earlier), iterationSpaceOf(later)) &&
           llvm::all_of(inputsOf(later), isReadyThere) && waits[later].subsetOf(waits[earlier]);
  }

  Block &block;
  DenseMap<Operation *, BitVector> waits;
};

struct FuseReductionsPass : impl::FuseReductionsPassBase<FuseReductionsPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !gpu::isForGpu(function))
      return markAllAnalysesPreserved();
    forEachScheduledBlock(function.front(),
                          [&](Block &block) { numMerged += ReductionFuser(block).run(); });
  }
};

} // namespace
} // namespace dtf
