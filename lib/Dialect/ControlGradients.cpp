// A branch's gradient is a branch on the same predicate, and a loop's is a loop that counts down.
// Each replaces the forward op by one that also gives the values which the gradient needs.

#include "dtf/Dialect/Gradients.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace dtf {

using gradients::Backward;
using gradients::gradientTypeOf;

static SmallVector<Value> activeAmong(const Backward &backward, ValueRange values) {
  return llvm::filter_to_vector(values, [&](Value value) { return backward.isActive(value); });
}

static SmallVector<Value> activeCapturesOf(const Backward &backward, Operation *op) {
  SmallVector<Value> inputs = inputsOf(op);
  return activeAmong(backward, ValueRange(inputs).drop_front(op->getNumOperands()));
}

static SmallVector<Type> gradientTypesOf(ValueRange values) {
  return llvm::map_to_vector(values, [](Value value) -> Type { return gradientTypeOf(value); });
}

/// The values of `forward` that `backward` uses, and those uses. What costs nothing is copied
/// instead.
static llvm::MapVector<Value, SmallVector<OpOperand *>> usesOf(Block &forward, Block &backward) {
  backward.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
  backward.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      if (operand.get().getParentBlock() != &forward)
        continue;
      if (auto constant = operand.get().getDefiningOp<ConstantOp>())
        operand.set(OpBuilder(op).clone(*constant)->getResult(0));
      else
        uses[operand.get()].push_back(&operand);
    }
  });
  return uses;
}

/// Gives a forward op more operands and results, and returns the new results.
static ValueRange extend(Backward &backward, Operation *op, ValueRange moreOperands,
                         TypeRange moreResults) {
  SmallVector<Value> operands(op->getOperands());
  llvm::append_range(operands, moreOperands);
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, moreResults);
  Operation *extended = rebuild(op, operands, types);
  for (auto [from, to] : llvm::zip(op->getResults(), extended->getResults()))
    backward.replace(from, to);
  op->erase();
  return extended->getResults().take_back(moreResults.size());
}

static void appendOperand(Operation *op, Value value) {
  op->insertOperands(op->getNumOperands(), value);
}

void IfOp::differentiate(Backward &backward) {
  IfOp op = *this;
  ExprBuilder &builder = backward.builder;
  SmallVector<Value> captures = activeCapturesOf(backward, op);
  auto mirror =
      IfOp::create(builder, builder.location, gradientTypesOf(captures), op.getPredicate());
  SmallVector<Type> savedTypes;
  SmallVector<SmallVector<OpOperand *>> savedUses;
  for (unsigned side : {0, 1}) {
    OpBuilder::InsertionGuard restore(builder);
    Block &forward = op->getRegion(side).front();
    builder.createBlock(&mirror->getRegion(side));
    Backward inside = backward.nested();
    for (auto [result, yielded] : llvm::zip(op.getResults(), forward.back().getOperands()))
      inside.add(yielded, backward.adjointOf(result));
    inside.run(forward, &forward.back());
    YieldOp::create(builder, builder.location, llvm::map_to_vector(captures, [&](Value x) -> Value {
                      return inside.denseOf(x);
                    }));
  }
  for (unsigned side : {0, 1}) {
    Operation *end = &op->getRegion(side).front().back();
    Operation *otherEnd = &op->getRegion(1 - side).front().back();
    for (auto &[value, uses] : usesOf(*end->getBlock(), mirror->getRegion(side).front())) {
      OpBuilder other(otherEnd);
      appendOperand(end, value);
      appendOperand(otherEnd, UndefinedOp::create(other, value.getLoc(), value.getType()));
      savedTypes.push_back(value.getType());
      savedUses.push_back(uses);
    }
  }
  for (auto [saved, uses] : llvm::zip(extend(backward, op, {}, savedTypes), savedUses))
    for (OpOperand *use : uses)
      use->set(saved);
  for (auto [capture, gradient] : llvm::zip(captures, mirror.getResults()))
    backward.add(capture, builder(gradient));
}

namespace {

/// The forward loop runs its condition n + 1 times and its body n times. The backward loop undoes
/// the condition of turn i in its own condition, and the body of turn i - 1 in its own body. Its
/// values are i, the adjoints of the forward values in flight, and the sums for the values from
/// outside.
class LoopMirror {
public:
  LoopMirror(Backward &backward, WhileOp op)
      : backward(backward), builder(backward.builder), op(op),
        captures(activeCapturesOf(backward, op)) {}

  void run() {
    // The count of turns is not there yet.
    SmallVector<Value> initial{builder.integer(0)};
    for (auto [result, argument] : llvm::zip(op.getResults(), op.getBodyRegion().getArguments()))
      if (backward.isActive(argument))
        initial.push_back(backward.denseOf(result));
    for (Value capture : captures)
      initial.push_back(backward.nested().denseOf(capture));
    auto mirror =
        WhileOp::create(builder, builder.location, typesAt(op.getConditionRegion()), initial);
    std::array turns{
        mirrorRegion(op.getConditionRegion(), op.getBodyRegion(), mirror.getConditionRegion()),
        mirrorRegion(op.getBodyRegion(), op.getConditionRegion(), mirror.getBodyRegion())};

    auto gradient = mirror.getResults().drop_front().begin();
    for (auto [start, argument] :
         llvm::zip(op.getInitial(), op.getConditionRegion().getArguments()))
      if (backward.isActive(argument))
        backward.add(start, builder(*gradient++));
    for (Value capture : captures)
      backward.add(capture, builder(*gradient++));
    save(mirror, turns);
  }

private:
  /// The backward values at the start of a forward region.
  SmallVector<Type> typesAt(Region &region) {
    SmallVector<Type> types{builder.integer(0).getType()};
    llvm::append_range(types, gradientTypesOf(activeAmong(backward, region.getArguments())));
    llvm::append_range(types, gradientTypesOf(captures));
    return types;
  }

  /// Undoes `forward`, whose values go on to `next`. Returns the number of the turn that it undoes.
  Value mirrorRegion(Region &forward, Region &next, Region &target) {
    SmallVector<Type> types = typesAt(next);
    OpBuilder::InsertionGuard restore(builder);
    Block *block = builder.createBlock(&target, {}, types,
                                       SmallVector<Location>(types.size(), builder.location));
    bool isCondition = forward.getRegionNumber() == 0;
    Expr turn = isCondition ? builder(block->getArgument(0)) : builder(block->getArgument(0)) - 1;

    Backward inside = backward.nested();
    const BlockArgument *gradient = block->args_begin() + 1;
    Operation *end = &forward.front().back();
    for (auto [passed, argument] :
         llvm::zip(end->getOperands().drop_front(isCondition ? 1 : 0), next.getArguments()))
      if (backward.isActive(argument))
        inside.add(passed, builder(*gradient++));
    for (Value capture : captures)
      inside.add(capture, builder(*gradient++));
    inside.run(forward.front(), end);

    SmallVector<Value> values{turn};
    SmallVector<Value> arguments = activeAmong(backward, forward.getArguments());
    for (Value value : llvm::concat<Value>(arguments, captures))
      values.push_back(inside.denseOf(value));
    if (isCondition)
      ConditionOp::create(builder, builder.location, turn.compare(Comparison::Greater, 0), values);
    else
      YieldOp::create(builder, builder.location, values);
    return turn;
  }

  /// Threads one more value through the forward loop, which `change` replaces once in region
  /// `number`.
  void carry(Value start, unsigned number, function_ref<Value(Value)> change) {
    starts.push_back(start);
    for (Region &region : op->getRegions()) {
      Operation *end = &region.front().back();
      Value argument = region.addArgument(start.getType(), builder.location);
      builder.setInsertionPoint(end);
      appendOperand(end, region.getRegionNumber() == number ? change(argument) : argument);
    }
  }

  /// Makes the forward loop count its turns, and keep a list of each value that the mirror needs.
  void save(WhileOp mirror, std::array<Value, 2> turns) {
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPoint(op);
    carry(builder.integer(0), 1, [&](Value count) { return builder(count) + 1; });
    SmallVector<Operation *> readers{mirror};
    for (unsigned number : {0, 1}) {
      for (auto &[value, uses] :
           usesOf(op->getRegion(number).front(), mirror->getRegion(number).front())) {
        Type list = RankedTensorType::get({ShapedType::kDynamic},
                                          BoxType::get(builder.getContext(), typeOf(value)));
        builder.setInsertionPoint(op);
        carry(builder.emit<ListOp>(list, Value()), number,
              [&](Value items) { return builder.emit<AppendOp>(list, items, value); });
        builder.setInsertionPointAfterValue(turns[number]);
        auto item = builder.emit<ItemOp>(value.getType(), starts.back(), turns[number], Value());
        readers.push_back(item);
        for (OpOperand *use : uses)
          use->set(item);
      }
    }
    for (auto [reader, saved] :
         llvm::zip(readers, extend(backward, op, starts, ValueRange(starts).getTypes())))
      reader->setOperand(0, saved);
  }

  Backward &backward;
  ExprBuilder &builder;
  WhileOp op;
  SmallVector<Value> captures, starts;
};

} // namespace

void WhileOp::differentiate(Backward &backward) {
  if (llvm::any_of(inputsOf(*this),
                   [](Value input) { return isa<BoxType>(getElementTypeOrSelf(input)); }))
    backward.builder.fail(
        "a loop that uses a list, as each differentiated one does, has no gradient");
  LoopMirror(backward, *this).run();
}

void ScopeOp::differentiate(Backward &backward) { backward.refuse(*this); }

} // namespace dtf
