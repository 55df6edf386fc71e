#include "Limits.h"
#include "Structure.h"

#include "mlir/IR/IRMapping.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// One attempt at a loop, under a guess about its carried values.
class LoopAttempt {
public:
  LoopAttempt(GuardedBuilder &builder, ArrayRef<Flow> initial, ArrayRef<Type> types,
              bool carriesTokens, uint64_t writes)
      : builder(builder), location(builder.location), carriesTokens(carriesTokens),
        holder(makeHolder(location)), test(holder->getConditionRegion()),
        body(holder->getBodyRegion()) {
    Block &block = test.emplaceBlock();
    auto addArgument = [&](Type type) {
      builder.forget(block.addArgument(type, location));
      return block.getArguments().back();
    };
    for (auto [flow, type] : llvm::zip(initial, types)) {
      Flow &inside = carried.emplace_back();
      inside.value = addArgument(type);
      inside.token = carriesTokens ? addArgument(TokenType::get(builder.getContext())) : flow.token;
      inside.writes = flow.writes | writes;
      inside.contents = flow.contents;
    }
  }

  ~LoopAttempt() { holder->getOperation()->dropAllReferences(); }

  void write(function_ref<LoopTurn(ArrayRef<Flow>)> writeTurn) {
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToEnd(&test.front());
    turn = writeTurn(carried);
    builder.location = location;
    builder.guard = {Literal::ofLoop(true)};
    for (const Flow &flow : turn.next) {
      if (flow.isDead || !flow.value || flow.guard.size() > 1)
        builder.fail(
            "a loop value is not computed in every turn, so the graph cannot be structured");
      next.push_back(flow.value);
      if (carriesTokens)
        next.push_back(builder.materialize(flow.token));
    }
  }

  bool hasEffects() {
    return test.walk([](OrderedOpInterface) { return WalkResult::interrupt(); }).wasInterrupted();
  }

  /// Builds the op, and points the exits at its results.
  void finish(ValueRange initial) {
    splitOffBody();
    SetVector<Value> handed = valuesToHandOn();
    OpBuilder atEnd = builderAt(test.front(), test.front().end());
    for (Value value : handed)
      value.replaceUsesWithIf(
          body.front().addArgument(value.getType(), location),
          [&](OpOperand &use) { return body.front().findAncestorOpInBlock(*use.getOwner()); });
    builder.forget(ConditionOp::create(atEnd, location, turn.predicate, handed.getArrayRef()));

    auto loop = WhileOp::create(builder, location, body.getArgumentTypes(), initial);
    IRMapping results;
    results.map(handed, loop.getResults());
    for (Flow &exit : turn.exits) {
      if (auto constant = exit.value ? exit.value.getDefiningOp<ConstantOp>() : nullptr)
        exit.value = builder.constant(constant.getValue());
      exit.value = results.lookupOrDefault(exit.value);
      exit.token = results.lookupOrDefault(exit.token);
    }
    loop.getConditionRegion().takeBody(test);
    loop.getBodyRegion().takeBody(body);
    for (Region &region : loop->getRegions())
      structureBranches(builder, region.front());
  }

  LoopTurn turn;

private:
  static WhileOp makeHolder(Location location) {
    OpBuilder detached(location.getContext());
    return WhileOp::create(detached, location, TypeRange(), ValueRange());
  }

  /// Unlike the importer's, it notes no guards.
  OpBuilder builderAt(Block &block, Block::iterator place) const {
    OpBuilder plain(builder.getContext());
    plain.setInsertionPoint(&block, place);
    return plain;
  }

  void splitOffBody() {
    Block &block = test.front();
    DenseSet<Operation *> inBody;
    for (Operation &op : block) {
      auto guard = builder.guards.find(&op);
      if (guard == builder.guards.end() || guard->second.empty() || guard->second.front().predicate)
        continue;
      if (guard->second.front().holds)
        inBody.insert(&op);
      guard->second.erase(guard->second.begin());
    }
    holdPredicates(builder, block);
    body.emplaceBlock();
    for (Operation &op : llvm::make_early_inc_range(block)) {
      bool holdsForBody = isa<UnrealizedConversionCastOp>(op) && inBody.contains(op.getNextNode());
      if (inBody.contains(&op) || holdsForBody)
        op.moveBefore(&body.front(), body.front().end());
    }
    OpBuilder atEnd = builderAt(body.front(), body.front().end());
    builder.forget(YieldOp::create(atEnd, location, next));
  }

  /// The values of the test that the body or the exits use. The body gets its own constants.
  SetVector<Value> valuesToHandOn() {
    SetVector<Value> handed;
    auto isLocal = [&](Value value) { return value && value.getParentBlock() == &test.front(); };
    for (const Flow &exit : turn.exits)
      for (Value value : {exit.value, exit.token})
        if (isLocal(value) && !value.getDefiningOp<ConstantOp>())
          handed.insert(value);
    OpBuilder atStart = builderAt(body.front(), body.front().begin());
    body.walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands()) {
        if (!isLocal(operand.get()))
          continue;
        Operation *source = operand.get().getDefiningOp();
        if (isa_and_present<ConstantOp, ResourceOpInterface>(source)) {
          Operation *copy = atStart.clone(*source);
          builder.forget(copy);
          operand.set(copy->getResult(0));
        } else {
          handed.insert(operand.get());
        }
      }
    });
    return handed;
  }

  GuardedBuilder &builder;
  Location location;
  bool carriesTokens;
  /// It owns the regions until the loop's types are known, and is in no block.
  OwningOpRef<WhileOp> holder;
  Region &test, &body;
  Flows carried;
  SmallVector<Value> next;
};

} // namespace

/// Widens `types` to admit `next`, and says whether they changed.
static bool widen(GuardedBuilder &builder, MutableArrayRef<Type> types, ArrayRef<Flow> next) {
  bool changed = false;
  for (auto [type, flow] : llvm::zip(types, next)) {
    Type common = commonType(type, flow.value.getType());
    if (!common)
      builder.fail("a loop value changes from ", type, " to ", flow.value.getType(),
                   ", but types and ranks must be known before the run");
    changed |= std::exchange(type, common) != common;
  }
  return changed;
}

Flows buildLoop(GuardedBuilder &builder, const Flow &entry, ArrayRef<Flow> initial,
                function_ref<LoopTurn(ArrayRef<Flow>)> writeTurn) {
  SmallVector<Type> types;
  for (const Flow &flow : initial) {
    if (!flow.value || flow.isResource())
      builder.fail("a loop can carry only tensors");
    types.push_back(flow.value.getType());
  }
  llvm::SaveAndRestore deeper(builder.loopDepth, builder.loopDepth + 1);
  if (builder.loopDepth > kMaxLoopDepth)
    builder.fail("loops nest deeper than the limit of ", kMaxLoopDepth);
  llvm::SaveAndRestore outside(builder.assumed);
  builder.assumed.append(entry.guard);
  bool carriesTokens = false;
  uint64_t writes = 0;
  while (true) {
    LoopAttempt attempt(builder, initial, types, carriesTokens, writes);
    int revisions = builder.contents.revisions;
    attempt.write(writeTurn);
    for (auto [first, next] : llvm::zip(initial, attempt.turn.next))
      builder.contents.unite(first.contents, next.contents);
    bool changed =
        widen(builder, types, attempt.turn.next) || builder.contents.revisions != revisions;
    if (!carriesTokens && attempt.hasEffects()) {
      changed = carriesTokens = true;
      for (const Flow &flow : attempt.turn.next)
        writes |= flow.writes;
    }
    if (changed)
      continue;

    builder.guard = entry.guard;
    SmallVector<Value> operands;
    for (const Flow &flow : initial) {
      operands.push_back(flow.value);
      if (carriesTokens)
        operands.push_back(builder.materialize(flow.token));
    }
    if (!carriesTokens)
      for (Flow &exit : attempt.turn.exits)
        exit.token = entry.token;
    attempt.finish(operands);
    for (Flow &exit : attempt.turn.exits) {
      exit.guard = entry.guard;
      exit.writes |= entry.writes | writes;
      exit.sumsTo.reset();
      exit.fillings.clear();
    }
    return attempt.turn.exits;
  }
}

} // namespace dtf::import::tensorflow
