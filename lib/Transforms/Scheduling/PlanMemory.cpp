#include "../Rewriting.h"

#include "dtf/Dialect/Gpu/Dialect.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_PLANMEMORYPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// An arena is held for a whole step, so larger tensors are better off in the runtime's pool, which
/// takes each back after its last use.
constexpr int64_t kMaxBytes = 1 << 20;
/// Knowing what precedes what takes quadratic memory. In longer blocks, only small values are
/// planned, and they share nothing.
constexpr size_t kMaxOpsForSharing = 16384;

/// Arenas are in the host's memory.
bool computesAfresh(Operation *op) {
  return aliasingOf(op) == Aliasing::None && !gpu::offloadOf(op);
}

bool isTemporary(OpResult value) {
  Operation *op = value.getOwner();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  bool becomesVariable =
      isa<LaunchOp>(op) && llvm::any_of(op->getOperandTypes(), llvm::IsaPred<VariableType>);
  return type && type.hasStaticShape() && isPlain(toTensorType(type).element) &&
         computesAfresh(op) && !becomesVariable &&
         llvm::all_of(value.getUsers(), [&](Operation *user) {
           return user->getBlock() == op->getBlock() && computesAfresh(user);
         });
}

class ArenaPlanner {
public:
  int64_t plan(Block &block) {
    size_t count = block.getOperations().size();
    bool shares = count <= kMaxOpsForSharing;
    for (Operation &op : block) {
      BitVector before(shares ? count : 0);
      for (Operation *producer : shares ? producersOf(&op) : SmallVector<Operation *>()) {
        before |= ancestors[positions[producer]];
        before.set(positions[producer]);
      }
      SmallVector<int64_t> offsets;
      for (OpResult result : op.getResults()) {
        int64_t bytes =
            llvm::alignTo(std::max<int64_t>(knownBytesOf(result.getType()), 1), Buffer::kAlignment);
        bool fits = bytes <= (shares ? kMaxBytes : static_cast<int64_t>(Buffer::kAlignment));
        if (!isToken(result))
          offsets.push_back(fits && isTemporary(result) ? place(result, bytes, before) : -1);
      }
      if (llvm::any_of(offsets, [](int64_t offset) { return offset >= 0; }))
        op.setDiscardableAttr(kArenaOffsetsAttr, DenseI64ArrayAttr::get(op.getContext(), offsets));
      else
        op.removeDiscardableAttr(kArenaOffsetsAttr);
      positions[&op] = ancestors.size();
      ancestors.push_back(std::move(before));
    }
    return size;
  }

private:
  struct Slot {
    int64_t offset, bytes;
    Value tenant;
  };

  int64_t place(Value value, int64_t bytes, const BitVector &before) {
    auto hasFinished = [&](Operation *op) {
      auto position = positions.find(op);
      return position != positions.end() && before.test(position->second);
    };
    // The latest slots come first, since their memory is the most likely to be in the cache.
    for (Slot &slot : llvm::reverse(slots)) {
      if (slot.bytes >= bytes && slot.bytes <= 4 * bytes &&
          hasFinished(slot.tenant.getDefiningOp()) &&
          llvm::all_of(slot.tenant.getUsers(), hasFinished)) {
        slot.tenant = value;
        return slot.offset;
      }
    }
    if (!before.empty())
      slots.push_back({size, bytes, value});
    return std::exchange(size, size + bytes);
  }

  DenseMap<Operation *, size_t> positions;
  std::vector<BitVector> ancestors;
  std::vector<Slot> slots;
  int64_t size = 0;
};

struct PlanMemoryPass : impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runInOrder() override {
    if (!getOperation().isExternal())
      forEachScheduledBlock(getOperation().front(),
                            [&](Block &block) { numBytes += ArenaPlanner().plan(block); });
  }
};

} // namespace
} // namespace dtf
