#include "Flow.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static constexpr size_t kMaxFillings = 16;

void Flow::require(const Literal &literal) {
  auto *place =
      llvm::partition_point(guard, [&](const Literal &each) { return each.order < literal.order; });
  if (place == guard.end() || place->order != literal.order)
    guard.insert(place, literal);
  else if (place->holds != literal.holds)
    isDead = true;
}

void Flow::absorb(const Flow &other) {
  isDead |= other.isDead;
  writes |= other.writes;
  for (const Literal &literal : other.guard)
    require(literal);
}

Type commonType(Type first, Type second) {
  auto left = dyn_cast<RankedTensorType>(first);
  auto right = dyn_cast<RankedTensorType>(second);
  if (!left || !right || left.getRank() != right.getRank() ||
      left.getElementType() != right.getElementType())
    return first == second && isa<TokenType>(first) ? first : Type();
  SmallVector<int64_t> shape;
  for (auto [size, other] : llvm::zip(left.getShape(), right.getShape()))
    shape.push_back(size == other ? size : ShapedType::kDynamic);
  return left.clone(shape);
}

void GuardedBuilder::forget(Operation *op) {
  merges.erase(op);
  guards.erase(op);
  for (Value result : op->getResults())
    forget(result);
}

void GuardedBuilder::notifyOperationInserted(Operation *op, InsertPoint) {
  forget(op);
  if (!guard.empty() && !isa<ConstantOp, ResourceOpInterface>(op))
    guards[op] = guard;
}

Flow GuardedBuilder::enter(ArrayRef<Flow> flows) {
  Flow all;
  for (const Flow &flow : flows)
    all.absorb(flow);
  guard = all.guard;
  if (!all.isDead)
    all.token = join(llvm::map_to_vector(flows, [](const Flow &flow) { return flow.token; }));
  return all;
}

/// If the predicate asks which side a merge took, the merge's own and whether they agree. The
/// gradient of a merge switches on such a one.
static std::optional<std::pair<Value, bool>> behindMergeIndex(Value predicate) {
  auto test = predicate.getDefiningOp<CompareOp>();
  auto merge = test && test.getComparison() == Comparison::Equal
                   ? test.getLhs().getDefiningOp<IfOp>()
                   : IfOp();
  if (!merge)
    return std::nullopt;
  auto indexOn = [&](Region &side) {
    return splatIntegerOf(
        side.front().back().getOperand(cast<OpResult>(test.getLhs()).getResultNumber()));
  };
  std::optional<int64_t> wanted = splatIntegerOf(test.getRhs());
  std::optional<int64_t> ifTrue = indexOn(merge.getThenRegion());
  std::optional<int64_t> ifFalse = indexOn(merge.getElseRegion());
  if (!ifTrue || !ifFalse || (wanted == ifTrue) == (wanted == ifFalse))
    return std::nullopt;
  return std::pair(merge.getPredicate(), wanted == ifTrue);
}

Flow GuardedBuilder::when(Flow flow, Value predicate, bool holds) {
  if (auto source = behindMergeIndex(predicate))
    return when(flow, source->first, holds == source->second);
  std::optional<int64_t> known = splatIntegerOf(predicate);
  for (const Literal &literal : assumed)
    if (literal.predicate == predicate)
      known = literal.holds;
  if (known) {
    flow.isDead |= (*known != 0) != holds;
    return flow;
  }
  int order = predicateOrder.try_emplace(predicate, nextOrder++).first->second;
  flow.require({order, predicate, holds});
  return flow;
}

bool GuardedBuilder::implies(const Guard &literals) const {
  return llvm::all_of(literals, [&](const Literal &literal) {
    return !literal.predicate || llvm::is_contained(guard, literal) ||
           llvm::is_contained(assumed, literal);
  });
}

Value GuardedBuilder::materialize(Value token) {
  return token ? token : JoinOp::create(*this, location, ValueRange());
}

uint64_t GuardedBuilder::bitOf(Value variable) {
  return uint64_t{1}
         << (variableNumbers.try_emplace(variable, variableNumbers.size()).first->second % 64);
}

Flow GuardedBuilder::merge(const Flow &first, const Flow &second) {
  if (first.isDead || second.isDead)
    return first.isDead ? second : first;
  const auto *split = llvm::mismatch(first.guard, second.guard).first;
  Guard opposite = first.guard;
  if (split != first.guard.end())
    opposite[split - first.guard.begin()].holds = !split->holds;
  if (split == first.guard.end() || opposite != second.guard || !split->predicate)
    fail("its inputs are not the two sides of one predicate, so the graph cannot be structured");

  Flow merged = first.value ? first : second;
  merged.fillings.clear();
  for (const Flow *side : {&first, &second})
    for (const Filling &filling : side->fillings)
      merged.fillings.emplace_back(filling).guard.push_back(
          side->guard[split - first.guard.begin()]);
  llvm::erase_if(merged.guard, [&](const Literal &each) { return each.order == split->order; });
  merged.writes = first.writes | second.writes;
  merged.contents = contents.unite(first.contents, second.contents);
  bool mergesValues = first.value && second.value && first.value != second.value;
  bool mergesTokens = first.token != second.token;
  SmallVector<Type> types;
  if (mergesValues && (first.isResource() || second.isResource()))
    fail(unimplemented("a branch cannot choose between two datasets or resources"));
  if (mergesValues) {
    types.push_back(commonType(first.value.getType(), second.value.getType()));
    if (!types.back())
      fail("one branch gives ", first.value.getType(), " and the other ", second.value.getType(),
           ", but types and ranks must be known before the run");
  }
  if (mergesTokens)
    types.push_back(TokenType::get(getContext()));
  // An optional that passes many branches would otherwise double its fillings in each.
  if (merged.fillings.size() > kMaxFillings)
    merged.fillings.clear();
  guard = merged.guard;
  if (types.empty())
    return merged;

  SmallVector<Value> sides[2];
  for (const Flow *side : {&first, &second}) {
    SmallVector<Value> &values = sides[(side == &first) == split->holds ? 0 : 1];
    if (mergesValues)
      values.push_back(side->value);
    if (mergesTokens)
      values.push_back(materialize(side->token));
  }
  auto choice = IfOp::create(*this, location, types, split->predicate);
  merges[choice] = split->order;
  for (auto [region, values] : llvm::zip(choice->getRegions(), sides)) {
    OpBuilder inside = OpBuilder::atBlockEnd(&region.emplaceBlock());
    YieldOp::create(inside, location, values);
  }
  if (mergesValues) {
    merged.value = choice.getResults().front();
    merged.aliasOf = {};
    merged.sumsTo.reset();
  }
  if (mergesTokens)
    merged.token = choice.getResults().back();
  return merged;
}

} // namespace dtf::import::tensorflow
