// Each fusion, in order, takes in those before it that work on the same rows.

#include "../Waits.h"
#include "Merging.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEROWSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// A longer row would not stay in the cache between passes, and a larger fusion compiles slowly.
constexpr int64_t kMaxRowLength = 1 << 14;
constexpr size_t kMaxOpsInRow = 160;

bool reduces(FusionOp fusion) { return !fusion.getOps<ReduceOp>().empty(); }

/// Whether all that the fusion reduces and yields has the rows of `space`.
bool hasRowsOf(FusionOp fusion, Value space, Dims &dims) {
  SmallVector<Dim> whole = dims.shapeOf(space);
  auto fits = [&](Value result) {
    SmallVector<Dim> shape = dims.shapeOf(result);
    if (shape.size() == whole.size() && (shape.back() == whole.back() || shape.back().size == 1))
      shape.pop_back();
    return ArrayRef(shape) == ArrayRef(whole).drop_back();
  };
  return fusion.getOps<WhileOp>().empty() &&
         llvm::all_of(fusion.getBody()->back().getOperands(), fits) &&
         llvm::all_of(fusion.getOps<ReduceOp>(),
                      [&](ReduceOp op) { return dims.shapeOf(op.getInput()) == whole; });
}

class RowFuser {
public:
  explicit RowFuser(Block &block) : block(block), waits(findWaits(block)) {}

  size_t run() {
    size_t merges = 0;
    for (Operation *op = &block.front(); op; op = op->getNextNode()) {
      auto consumer = dyn_cast<FusionOp>(op);
      while (FusionOp producer = consumer ? findProducer(consumer) : nullptr) {
        op = consumer = merge(producer, consumer);
        ++merges;
      }
    }
    return merges;
  }

private:
  FusionOp findProducer(FusionOp consumer) {
    for (Operation *op : producersOf(consumer))
      if (auto producer = dyn_cast<FusionOp>(op); producer && canMerge(producer, consumer))
        return producer;
    return {};
  }

  bool canMerge(FusionOp producer, FusionOp consumer) {
    if (!reduces(producer) && !reduces(consumer))
      return false;
    Value space = iterationSpaceOf(reduces(producer) ? producer : consumer);
    RankedTensorType type = typeOf(space);
    if (!gpu::rowsFitRegisters(type) && gpu::isForGpu(consumer))
      return false;
    if (type.getRank() < 2 || type.getShape().back() < 2 ||
        type.getShape().back() > kMaxRowLength ||
        producer.getBody()->getOperations().size() + consumer.getBody()->getOperations().size() >
            kMaxOpsInRow)
      return false;
    // The producer's other users must come after the consumer, and must not wait any longer for it.
    for (Operation *user : producer->getUsers())
      if (user = block.findAncestorOpInBlock(*user);
          user != consumer &&
          (user->isBeforeInBlock(consumer) || !waits[consumer].subsetOf(waits[producer])))
        return false;
    Dims dims;
    // A plain reduction stays one, and can give other results only in the shape of its loops.
    auto needsRows = [&](Value result) {
      return !dims.haveSameShape(result, space) &&
             llvm::any_of(result.getUsers(),
                          [&](Operation *user) { return !consumer->isAncestor(user); });
    };
    if (!reduces(producer) && !goesByRows(consumer) &&
        llvm::any_of(producer.getResults(), needsRows))
      return false;
    return keepsRowsApart(*producer.getBody(), {}, type.getRank()) &&
           keepsRowsApart(*consumer.getBody(), producer.getResults(), type.getRank()) &&
           hasRowsOf(producer, space, dims) && hasRowsOf(consumer, space, dims);
  }

  FusionOp merge(FusionOp producer, FusionOp consumer) {
    BitVector own = waits[consumer];
    FusionOp merged = mergeFusions(producer, consumer, /*place=*/consumer);
    waits[merged] = own;
    return merged;
  }

  Block &block;
  DenseMap<Operation *, BitVector> waits;
};

struct FuseRowsPass : impl::FuseRowsPassBase<FuseRowsPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return markAllAnalysesPreserved();
    forEachScheduledBlock(function.front(),
                          [&](Block &block) { numMerged += RowFuser(block).run(); });
  }
};

} // namespace
} // namespace dtf
