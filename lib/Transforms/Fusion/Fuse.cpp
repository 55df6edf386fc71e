// Goes through each block backwards. Each op that is left becomes a root, and takes in its
// producers.

#include "../Waits.h"
#include "Repeating.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Transforms/Passes.h"

#include <map>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_FUSEPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// Larger loops take long to compile, and run out of registers.
constexpr size_t kMaxOps = 96;
/// A loop of scalars is one block of code, and LLVM's time for that grows faster than its length.
constexpr size_t kMaxScalarLoopOps = 1024;

bool isSizeOf(OpOperand &use) {
  return isa<IotaOp>(use.getOwner()) ||
         (isa<BroadcastOp>(use.getOwner()) && use.getOperandNumber() > 0);
}

/// Whether a loop can run as native code from end to end.
bool isScalarLoop(WhileOp loop) {
  bool branches = false;
  size_t size = 0;
  WalkResult walk = loop.walk([&](Operation *op) {
    branches |= isa<IfOp>(op);
    return fitsScalarLoop(op) && ++size <= kMaxScalarLoopOps ? WalkResult::advance()
                                                             : WalkResult::interrupt();
  });
  // A kernel needs all its inputs, while a branch may leave an undefined one alone.
  auto isUndefined = [](Value value) { return value.getDefiningOp<UndefinedOp>() != nullptr; };
  auto mayBeUndefined = [&](Value input) {
    return isUndefined(input) || (branches && input.getDefiningOp<IfOp>() &&
                                  llvm::any_of(incomingValuesOf(input), isUndefined));
  };
  return !walk.wasInterrupted() && llvm::none_of(inputsOf(loop), mayBeUndefined);
}

class BlockFuser {
public:
  explicit BlockFuser(Block &block) : block(block), isForGpu(gpu::isForGpu(block.getParentOp())) {
    DenseMap<Operation *, BitVector> waits = findWaits(block);
    for (auto [position, op] : llvm::enumerate(block))
      facts[&op] = {static_cast<int64_t>(position), std::move(waits[&op])};
    if (isForGpu) {
      repeatedOnGpu = findWorthRepeatingOnGpu(block);
      findWorkOnRows();
    }
  }

  size_t run() {
    size_t count = 0;
    SmallVector<Operation *> leftOver;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
      if (op->getBlock() != &block)
        continue;
      // What was copied into all its users is left over.
      if (isPointwise(op) && op->use_empty()) {
        op->dropAllReferences();
        leftOver.push_back(op);
      } else if (isRoot(op)) {
        fuse(op);
        ++count;
      }
    }
    // Not before now, since `dims` remembers values by address.
    for (Operation *op : leftOver)
      op->erase();
    return count;
  }

private:
  struct Facts {
    int64_t position;
    /// Of the block's ops that may wait, those that it depends on.
    BitVector waits;
  };

  static bool isRoot(Operation *op) {
    if (auto loop = dyn_cast<WhileOp>(op))
      return isScalarLoop(loop);
    if (isa<UpdateOp>(op))
      return true;
    // On their own these are views, which cost nothing.
    return (isa<ReduceOp>(op) || isPointwise(op)) && !isa<ConstantOp, ExpandDimsOp, SqueezeOp>(op);
  }

  /// Moves `root` into a new fusion, which has no results yet.
  Operation *wrap(Operation *root) {
    OpBuilder builder(root);
    auto fusion = FusionOp::create(builder, root->getLoc(), TypeRange());
    facts[fusion] = Facts(facts[root]);
    Block &body = fusion.getRegion().emplaceBlock();
    root->moveBefore(&body, body.end());
    return fusion;
  }

  void fuse(Operation *root) {
    Operation *nest = isa<UpdateOp>(root) ? root : wrap(root);
    Value space = isa<WhileOp>(root) ? Value() : iterationSpaceOf(nest);
    SmallVector<Value> results =
        nest == root ? SmallVector<Value>() : SmallVector<Value>(root->getResults());

    // The latest producer goes first, so all its users in the nest are known by its turn.
    std::map<int64_t, Operation *> candidates;
    auto consider = [&](Operation *user) {
      for (Value input : inputsOf(user))
        if (Operation *producer = input.getDefiningOp();
            producer && isPointwise(producer) && !nest->isAncestor(producer))
          if (producer->getBlock() == &block || isa<ConstantOp>(producer))
            candidates[positionOf(producer)] = producer;
    };
    consider(nest);
    for (size_t size = 0; !candidates.empty() && size < kMaxOps;) {
      Operation *producer = candidates.extract(std::prev(candidates.end())).mapped();
      Operation *inside = takeIn(producer, nest, root, space, results);
      if (!inside)
        continue;
      size += isa<ConstantOp>(inside) ? 0 : 1;
      consider(inside);
    }
    if (nest != root)
      finish(nest, results);
  }

  /// A constant of an outer block comes before everything here.
  int64_t positionOf(Operation *op) {
    return facts.try_emplace(op, Facts{-static_cast<int64_t>(facts.size()), {}})
        .first->second.position;
  }

  /// Returns the producer, or its copy, once it is in the nest; null if it stays out.
  Operation *takeIn(Operation *producer, Operation *nest, Operation *root, Value space,
                    SmallVector<Value> &results) {
    // A sparse update runs for one row at a time, which must be a row of its inputs too.
    if (auto update = dyn_cast<UpdateOp>(nest);
        update && update.getRows() && isa<TransposeOp, IotaOp>(producer))
      return nullptr;
    Value value = producer->getResult(0);
    auto isInside = [&](OpOperand &use) {
      return nest->isProperAncestor(use.getOwner()) && !isSizeOf(use);
    };
    Block &body = nest->getRegion(0).front();
    bool repeats = isWorthRepeating(producer) || repeatedOnGpu.contains(producer);
    if (isa<ConstantOp>(producer) ||
        (repeats && !isa<WhileOp>(root) && !isCostlyToRepeat(producer, space) &&
         !llvm::all_of(value.getUses(), isInside))) {
      // A learning rate has a use in each variable's nest, and must not be searched for each.
      constexpr unsigned manyUses = 64;
      SmallVector<OpOperand *> uses;
      auto note = [&](auto &&candidates) {
        for (OpOperand &use : candidates)
          if (use.get() == value && isInside(use))
            uses.push_back(&use);
      };
      if (value.hasNUsesOrMore(manyUses))
        body.walk([&](Operation *user) { note(user->getOpOperands()); });
      else
        note(value.getUses());
      if (uses.empty())
        return nullptr;
      Operation *copy = OpBuilder::atBlockBegin(&body).clone(*producer);
      for (OpOperand *use : uses)
        use->set(copy->getResult(0));
      return copy;
    }
    if (isa<WhileOp>(root))
      return nullptr;
    if (llvm::all_of(value.getUses(), isInside)) {
      if (isCostlyToRepeat(producer, space))
        return nullptr;
    } else if (nest != root && !breaksUpRows(producer, root) &&
               canBeResult(producer, nest, space)) {
      results.push_back(value);
    } else {
      return nullptr;
    }
    producer->moveBefore(&body, body.begin());
    return producer;
  }

  static bool reducesRows(Operation *op) {
    auto reduce = dyn_cast<ReduceOp>(op);
    return reduce && reduce.getAxes().equals(reduce.getInput().getType().getRank() - 1) &&
           gpu::rowsFitRegisters(reduce.getInput().getType());
  }

  /// Finds what `dtf-fuse-rows` may make a part of the same kernel as a reduction along rows.
  void findWorkOnRows() {
    for (Operation &op : block)
      if (reducesRows(&op) ||
          (isPointwise(&op) && llvm::any_of(op.getOperands(), [&](Value operand) {
             return workOnRows.contains(operand.getDefiningOp());
           })))
        workOnRows.insert(&op);
  }

  /// A sum over the batch that stored a layer norm's gradient would keep that from being one
  /// kernel.
  bool breaksUpRows(Operation *producer, Operation *root) const {
    return workOnRows.contains(producer) && isa<ReduceOp>(root) && !reducesRows(root);
  }

  /// Whether loops over `space` would do costly work several times. A scalar is hoisted, but a
  /// GPU's thread has too few elements for that to pay, as with Adam's powers.
  bool isCostlyToRepeat(Operation *producer, Value space) const {
    constexpr int64_t fewBytes = 1 << 16;
    Value value = producer->getResult(0);
    if (costPerElement(producer) <= 1)
      return false;
    return typeOf(value).getRank() > 0 ? isRepeated(value, space)
                                       : isForGpu && knownBytesOf(typeOf(space)) > fewBytes;
  }

  /// Whether the loops would compute each element of `value` several times.
  static bool isRepeated(Value value, Value space) {
    auto countOf = [](Value tensor) {
      return std::pair(
          typeOf(tensor).getNumDynamicDims(),
          knownBytesOf(typeOf(tensor).clone(IntegerType::get(tensor.getContext(), 8))));
    };
    return countOf(value) < countOf(space);
  }

  /// Its other users must come after the nest, and must not wait any longer for it.
  bool canBeResult(Operation *producer, Operation *nest, Value space) {
    return facts.at(nest).waits.subsetOf(facts.at(producer).waits) &&
           dims.haveSameShape(producer->getResult(0), space) &&
           llvm::all_of(producer->getUses(), [&](OpOperand &use) {
             Operation *user = block.findAncestorOpInBlock(*use.getOwner());
             return user == nest ? !isSizeOf(use) : facts[user].position > facts[nest].position;
           });
  }

  void finish(Operation *nest, ValueRange results) {
    Operation *fusion = rebuild(nest, {}, results.getTypes());
    facts[fusion] = Facts(facts[nest]);
    nest->erase();
    for (auto [inside, outside] : llvm::zip(results, fusion->getResults()))
      inside.replaceUsesWithIf(outside,
                               [&](OpOperand &use) { return !fusion->isAncestor(use.getOwner()); });
    OpBuilder builder = OpBuilder::atBlockEnd(&fusion->getRegion(0).front());
    YieldOp::create(builder, fusion->getLoc(), results);
  }

  Block &block;
  DenseMap<Operation *, Facts> facts;
  Dims dims;
  const bool isForGpu;
  DenseSet<Operation *> repeatedOnGpu, workOnRows;
};

/// The gradients of one attention share most of their work, so they become one op.
void mergeAttentionGradients(Block &block) {
  auto differOnlyInResults = [](AttentionGradientOp first, AttentionGradientOp second) {
    AttentionGradientOp::Properties settings = second.getProperties();
    settings.of = first.getOfAttr();
    return first.getProperties() == settings &&
           llvm::equal(first.getOperands(), second.getOperands());
  };
  auto ops = llvm::to_vector(block.getOps<AttentionGradientOp>());
  for (AttentionGradientOp &first : ops) {
    if (!first)
      continue;
    SmallVector<AttentionGradientOp> siblings;
    std::map<int64_t, SmallVector<Value>> results;
    for (AttentionGradientOp &other : MutableArrayRef(&first, ops.end())) {
      if (!other || !differOnlyInResults(siblings.empty() ? other : siblings.front(), other))
        continue;
      for (auto [index, result] : llvm::zip(other.getOf(), other.getResults()))
        results[index].push_back(result);
      siblings.push_back(std::exchange(other, {}));
    }
    OpBuilder builder(siblings.front());
    AttentionGradientOp::Properties settings = siblings.front().getProperties();
    settings.of = builder.getDenseI64ArrayAttr(llvm::to_vector(llvm::make_first_range(results)));
    auto merged = AttentionGradientOp::create(
        builder, siblings.front().getLoc(),
        llvm::map_to_vector(results, [](auto &each) { return each.second.front().getType(); }),
        siblings.front().getOperands(), settings,
        siblings.front()->getDiscardableAttrDictionary().getValue());
    for (auto [each, result] : llvm::zip(results, merged.getResults()))
      for (Value old : each.second)
        old.replaceAllUsesWith(result);
    for (AttentionGradientOp sibling : siblings)
      sibling.erase();
  }
}

struct FusePass : impl::FusePassBase<FusePass> {
  void runInOrder() override {
    if (!getOperation().isExternal())
      forEachScheduledBlock(getOperation().front(), [&](Block &block) {
        mergeAttentionGradients(block);
        numFusions += BlockFuser(block).run();
      });
  }
};

} // namespace
} // namespace dtf
