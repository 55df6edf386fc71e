#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_SIMPLIFYTOKENSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// Joins are taken apart up to this many tokens, and judged whole beyond it.
constexpr size_t kMaxTokens = 16;

/// Goes through a block once, knowing for each value the tokens that are surely there by then.
class TokenSimplifier {
public:
  size_t run(Block &block) {
    for (Operation &op : block) {
      SmallVector<Value> inputs(op.getOperands());
      if (auto ordered = dyn_cast<OrderedOpInterface>(op)) {
        inputs = inputsOf(&op);
        simplify(&op, ordered.getAfterMutable(), inputs);
      } else if (auto identity = dyn_cast<IdentityOp>(op)) {
        simplify(&op, identity.getAfterMutable(), inputs);
      }
      if (isa<JoinOp>(op) && !llvm::all_of(inputs, [&](Value part) { return isKnown(part); }))
        partlyKnown.insert(op.getResult(0));
      // A branch or a loop will be split by device, so its results promise nothing of its inputs.
      Tokens before = isControlFlow(&op) ? nullptr : unite(inputs);
      for (Value result : op.getResults())
        if (!result.use_empty())
          reached[result] = isa<JoinOp>(op) ? before : with(before, &op, result);
    }
    return numDropped;
  }

private:
  /// Null is empty. Sets are shared, since most ops add nothing to their input's.
  using Tokens = std::shared_ptr<const BitVector>;

  static bool includes(const Tokens &large, const Tokens &small) {
    return !small || large == small || (large && small->subsetOf(*large));
  }

  Tokens unite(ValueRange values) const {
    Tokens all;
    for (Value value : values) {
      Tokens next = reached.lookup(value);
      if (includes(next, all)) {
        all = next;
      } else if (!includes(all, next)) {
        auto both = std::make_shared<BitVector>(*all);
        *both |= *next;
        all = both;
      }
    }
    return all;
  }

  /// An op with effects has happened once any of its results is there.
  Tokens with(const Tokens &before, Operation *op, Value result) {
    auto ordered = dyn_cast<OrderedOpInterface>(op);
    if (!ordered && !isToken(result))
      return before;
    unsigned number =
        numbers.try_emplace(ordered ? ordered.getDone() : result, numbers.size()).first->second;
    auto extended = before ? std::make_shared<BitVector>(*before) : std::make_shared<BitVector>();
    extended->resize(numbers.size());
    extended->set(number);
    return extended;
  }

  static SetVector<Value> takeApart(ValueRange given) {
    SetVector<Value> seen(given.begin(), given.end());
    SetVector<Value> tokens;
    for (size_t i = 0; i < seen.size(); ++i) {
      auto join = seen[i].getDefiningOp<JoinOp>();
      if (join && seen.size() + join.getTokens().size() <= 2 * kMaxTokens)
        seen.insert_range(join.getTokens());
      else
        tokens.insert(seen[i]);
    }
    return tokens;
  }

  /// A join's parts may come from outside the block, where nothing is known.
  bool isKnown(Value token) const {
    return reached.contains(token) && !partlyKnown.contains(token);
  }

  void simplify(Operation *op, MutableOperandRange after, ArrayRef<Value> inputs) {
    if (after.empty())
      return;
    SmallVector<Value> kept = llvm::to_vector(takeApart(after.getAsOperandRange()));
    Tokens byData = unite(llvm::filter_to_vector(inputs, std::not_fn(isToken)));
    for (Value token : SmallVector<Value>(kept)) {
      // An edge within a device is free, and stays right whatever later passes fold.
      Operation *source = token.getDefiningOp();
      if (!isKnown(token) || (deviceOf(source) && deviceOf(source) == deviceOf(op)))
        continue;
      Tokens needed = reached[token];
      if (includes(byData, needed) ||
          (kept.size() <= 2 * kMaxTokens && llvm::any_of(kept, [&](Value other) {
             return other != token && includes(reached.lookup(other), needed);
           }))) {
        llvm::erase(kept, token);
        ++numDropped;
      }
    }
    after.assign(kept);
  }

  DenseMap<Value, Tokens> reached;
  DenseMap<Value, unsigned> numbers;
  DenseSet<Value> partlyKnown;
  size_t numDropped = 0;
};

struct SimplifyTokensPass : impl::SimplifyTokensPassBase<SimplifyTokensPass> {
  void runInOrder() override {
    if (getOperation()->hasAttr(kCallerAttr) && !deviceOf(getOperation()))
      forEachScheduledBlock(getOperation().front(),
                            [&](Block &block) { numDropped += TokenSimplifier().run(block); });
  }
};

} // namespace
} // namespace dtf
