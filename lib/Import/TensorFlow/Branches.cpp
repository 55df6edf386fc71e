#include "Structure.h"

#include <deque>

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

using Holder = UnrealizedConversionCastOp;

/// Reorders a block. Unguarded ops go first whenever they can, which lets each branch take in as
/// many ops as possible.
class BranchGatherer {
public:
  BranchGatherer(GuardedBuilder &builder, Block &block, size_t depth)
      : builder(builder), block(block), depth(depth) {}

  void run() {
    if (llvm::none_of(block, [&](Operation &op) { return literalOf(&op); }))
      return;
    findDependencies();
    while (true) {
      for (; !unguarded.empty(); unguarded.pop_front()) {
        move(unguarded.front(), block, block.getTerminator()->getIterator());
        release(unguarded.front());
      }
      if (turns.empty())
        return;
      Operation *first = turns.front();
      turns.pop_front();
      gather(first);
    }
  }

private:
  ArrayRef<Literal> guardOf(Operation *op) const {
    auto found = builder.guards.find(op);
    return found == builder.guards.end() ? ArrayRef<Literal>() : ArrayRef(found->second);
  }

  const Literal *literalOf(Operation *op) const {
    ArrayRef<Literal> guard = guardOf(op);
    return guard.size() > depth ? &guard[depth] : nullptr;
  }

  Operation *holderOf(Operation *op) const {
    return guardOf(op).empty() ? nullptr : op->getPrevNode();
  }

  void move(Operation *op, Block &target, Block::iterator place) const {
    if (Operation *holder = holderOf(op))
      holder->moveBefore(&target, place);
    op->moveBefore(&target, place);
  }

  /// Names the predicate of the branch that the op goes into, or that it merges.
  std::optional<int> orderOf(Operation *op) const {
    if (const Literal *literal = literalOf(op))
      return literal->order;
    auto merge = builder.merges.find(op);
    return merge == builder.merges.end() ? std::nullopt : std::optional(merge->second);
  }

  void findDependencies() {
    for (Operation &op : block.without_terminator()) {
      if (isa<Holder>(op))
        continue;
      SmallVector<Value> inputs = inputsOf(&op);
      if (Operation *holder = holderOf(&op))
        llvm::append_range(inputs, holder->getOperands());
      for (Value input : inputs) {
        if (Operation *source = input.getDefiningOp(); source && source->getBlock() == &block) {
          users[source].push_back(&op);
          ++inputsLeft[&op];
        }
      }
      if (!inputsLeft.contains(&op))
        enqueue(&op);
    }
  }

  void enqueue(Operation *op) {
    std::optional<int> order = orderOf(op);
    if (!order)
      return unguarded.push_back(op);
    if (!ready.contains(*order))
      turns.push_back(op);
    ready[*order].push_back(op);
  }

  void release(Operation *op) {
    for (Operation *user : users.lookup(op))
      if (--inputsLeft[user] == 0)
        enqueue(user);
  }

  /// Builds one `dtf.if` from all that is ready, or gets ready, under the predicate of `first`.
  void gather(Operation *first) {
    int order = *orderOf(first);
    Value predicate = literalOf(first) ? holderOf(first)->getOperand(depth) : first->getOperand(0);
    Location location = first->getLoc();
    std::array<Region, 2> sides;
    for (Region &side : sides)
      side.emplaceBlock();
    SmallVector<Operation *> merges;
    for (size_t i = 0; i < ready[order].size(); ++i) {
      Operation *op = ready[order][i];
      if (const Literal *literal = literalOf(op)) {
        Block &side = sides[literal->holds ? 0 : 1].front();
        move(op, side, side.end());
        release(op);
      } else {
        merges.push_back(op);
      }
    }
    ready.erase(order);
    IfOp branch = close(predicate, location, sides, merges);
    for (Region &side : branch->getRegions())
      BranchGatherer(builder, side.front(), depth + 1).run();
  }

  IfOp close(Value predicate, Location location, std::array<Region, 2> &sides,
             ArrayRef<Operation *> merges) {
    SmallVector<Value> replaced;
    std::array<SmallVector<Value>, 2> yielded;
    for (Operation *merge : merges) {
      llvm::append_range(replaced, merge->getResults());
      for (auto [values, region] : llvm::zip(yielded, merge->getRegions())) {
        llvm::append_range(values, region.front().back().getOperands());
        region.front().clear();
      }
    }

    for (size_t side : {0, 1})
      exportValues(sides[side].front(), sides[1 - side].front(), replaced, yielded[side],
                   yielded[1 - side]);

    OpBuilder outside(block.getTerminator());
    auto branch = IfOp::create(outside, location, ValueRange(replaced).getTypes(), predicate);
    builder.forget(branch);
    for (auto [region, side, values] : llvm::zip(branch->getRegions(), sides, yielded)) {
      region.takeBody(side);
      OpBuilder inside = OpBuilder::atBlockEnd(&region.front());
      builder.forget(YieldOp::create(inside, location, values));
    }
    for (auto [value, result] : llvm::zip(replaced, branch.getResults()))
      value.replaceUsesWithIf(result,
                              [&](OpOperand &use) { return !branch->isAncestor(use.getOwner()); });
    for (Operation *merge : merges) {
      release(merge);
      merge->erase();
    }
    return branch;
  }

  /// Lets the values of `side` that are used outside it leave. The other side gives a stand-in.
  void exportValues(Block &side, Block &other, SmallVector<Value> &replaced,
                    SmallVector<Value> &own, SmallVector<Value> &standIns) {
    OpBuilder filler(builder.getContext());
    filler.setInsertionPointToEnd(&other);
    for (Operation &op : side) {
      for (Value value : op.getResults()) {
        if (llvm::all_of(value.getUsers(),
                         [&](Operation *user) { return side.findAncestorOpInBlock(*user); }))
          continue;
        Operation *standIn =
            isToken(value)
                ? JoinOp::create(filler, op.getLoc(), ValueRange())
                : UndefinedOp::create(filler, op.getLoc(), value.getType()).getOperation();
        builder.forget(standIn);
        replaced.push_back(value);
        own.push_back(value);
        standIns.push_back(standIn->getResult(0));
      }
    }
  }

  GuardedBuilder &builder;
  Block &block;
  size_t depth;
  DenseMap<Operation *, SmallVector<Operation *>> users;
  DenseMap<Operation *, size_t> inputsLeft;
  std::deque<Operation *> unguarded;
  DenseMap<int, SmallVector<Operation *>> ready;
  /// The first ready op of each predicate that has any.
  std::deque<Operation *> turns;
};

} // namespace

void holdPredicates(GuardedBuilder &builder, Block &block) {
  for (Operation &op : block) {
    Guard guard = builder.guards.lookup(&op);
    if (guard.empty())
      continue;
    OpBuilder before(&op);
    auto predicates =
        llvm::map_to_vector(guard, [](const Literal &each) { return each.predicate; });
    builder.forget(Holder::create(before, op.getLoc(), TypeRange(), predicates));
  }
}

void structureBranches(GuardedBuilder &builder, Block &block) {
  BranchGatherer(builder, block, 0).run();
  block.walk([](Holder holder) { holder.erase(); });
}

} // namespace dtf::import::tensorflow
