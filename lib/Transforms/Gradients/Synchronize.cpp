// The updates are copied into branches that only one replica takes, as Round.h describes. Variables
// whose updates use each other's tensors share a branch, and so a task. The rest share only
// scalars, which every replica computes from the pooled values and from what it read before the
// meeting.

#include "../Rewriting.h"
#include "Round.h"
#include "UpdatePhase.h"

#include "dtf/Support/Training.h"
#include "dtf/Transforms/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_SYNCHRONIZEPASS
#include "dtf/Transforms/Passes.h.inc"

namespace gradients {
namespace {

bool isScalar(Value value) {
  auto variable = dyn_cast<VariableType>(value.getType());
  return (variable ? variable.getHeld() : typeOf(value)).getRank() == 0;
}

/// A seed that is advanced and then read again is known without the write.
void forwardAssignments(func::FuncOp entry) {
  UpdatePhase phase(entry);
  DenseMap<Operation *, Operation *> lastWriter;
  for (Operation &op : llvm::make_early_inc_range(entry.front())) {
    for (VariableOp variable :
         phase.writers.contains(&op) ? phase.variablesOf(&op) : SmallVector<VariableOp>())
      lastWriter[variable] = &op;
    auto read = dyn_cast<ReadOp>(op);
    auto assign = read && phase.isStateful(read)
                      ? dyn_cast_or_null<AssignOp>(lastWriter[read.getVariable().getDefiningOp()])
                      : nullptr;
    if (!assign || phase.varies(assign.getValue()) ||
        assign.getValue().getType() != read.getResult().getType())
      continue;
    read->replaceAllUsesWith(ValueRange{assign.getValue(), assign.getDone()});
    read.erase();
  }
}

/// Replicas that share a seed would all drop the same units.
void separateKeys(func::FuncOp entry) {
  UpdatePhase phase(entry);
  entry.walk([&](RandomOpInterface draw) {
    Operation *outer = entry.front().findAncestorOpInBlock(*draw);
    Value key = draw.getKey();
    if (!key || !phase.dependsOnState(outer == draw ? key : outer->getResult(0)))
      return;
    ExprBuilder builder(draw);
    constexpr auto goldenRatio = static_cast<int64_t>(0x9e3779b97f4a7c15);
    Expr offset = builder(builder.emit<ReplicaOp>()) * builder.integer(goldenRatio);
    draw->replaceUsesOfWith(key, builder(key) + offset);
  });
}

class Synchronizer {
public:
  Synchronizer(func::FuncOp entry, int64_t quorum)
      : block(entry.front()), phase(entry), builder(block.getTerminator()), round(builder, quorum) {
  }

  void run() {
    for (VariableOp variable : phase.written)
      groups.insert(variable);
    for (Operation *writer : phase.writers)
      survey(writer);
    // A scalar changes only after all who use its old value, so a replica that reads the new one
    // has no claim left to win.
    SetVector<Operation *> last;
    for (bool grows = true; std::exchange(grows, false);)
      for (auto [writer, scalar] : scalarsRead) {
        Operation *user = leaderOf(writer);
        last.insert(scalar);
        if (isLast(user, last) && !groups.isEquivalent(user, scalar))
          grows = (groups.unionSets(user, scalar), true);
      }

    SmallVector<Value> arrived = offerAll();
    round.meet(phase.written.front(), phase.written.front(), arrived);
    shared.token = round.replicas.getDefiningOp<MeetOp>().getDone();
    SmallVector<Value> applied;
    for (bool isLate : {false, true}) {
      SmallVector<Value> before = applied;
      for (VariableOp variable : phase.written)
        if (groups.getLeaderValue(variable) == variable && isLast(variable, last) == isLate)
          applied.push_back(applyOnce(variable, before));
    }
    retire(arrived, round.count(applied, {}));
  }

private:
  /// What the updates need of a value.
  struct Needs {
    /// A variable whose tensors it depends on, and that it must be computed beside; or null.
    Operation *variable = nullptr;
    /// The written scalars whose old values it depends on.
    SetVector<Operation *> scalars;
  };

  struct Offer {
    Pooling how;
    Operation *neighbour;
    Value meeting, offered, total;
  };

  Operation *leaderOf(Operation *writer) {
    return groups.getLeaderValue(phase.variablesOf(writer).front());
  }

  bool isLast(Operation *variable, const SetVector<Operation *> &last) {
    return llvm::any_of(last, [&](Operation *each) { return groups.isEquivalent(each, variable); });
  }

  std::optional<Pooling> poolingOf(Value value) const {
    if (auto *found = phase.pooled.find(value); found != phase.pooled.end())
      return found->second;
    return phase.varies(value) && !phase.followsFromPooled(value) ? std::optional(Pooling::Mean)
                                                                  : std::nullopt;
  }

  void survey(Operation *writer) {
    surveyed = phase.variablesOf(writer).front();
    for (Operation *scalar : needsOf(writer).scalars)
      scalarsRead.insert({writer, scalar});
  }

  const Needs &needsOf(Operation *op) {
    if (auto found = needs.find(op); found != needs.end())
      return found->second;
    Needs own;
    auto tie = [&](Operation *variable) {
      if (variable && own.variable)
        groups.unionSets(variable, own.variable);
      own.variable = own.variable ? own.variable : variable;
    };
    for (VariableOp variable : phase.variablesOf(op)) {
      if (phase.isStateful(op) || !isScalar(variable))
        tie(variable);
      else
        own.scalars.insert(variable);
    }
    for (Value input : inputsOf(op)) {
      if (!isa<RankedTensorType>(input.getType()))
        continue;
      if (std::optional<Pooling> how = poolingOf(input)) {
        offers.try_emplace(input, Offer{*how, surveyed});
      } else if (phase.varies(input) || phase.dependsOnState(input)) {
        const Needs &inner = needsOf(input.getDefiningOp());
        tie(inner.variable);
        own.scalars.insert_range(inner.scalars);
      }
    }
    return needs[op] = std::move(own);
  }

  /// A gradient is offered beside its own variable, whichever update first asked for it.
  VariableOp neighbourOf(Value value, const Offer &offer) {
    SetVector<Value> reached;
    reached.insert(value);
    for (size_t i = 0; i < reached.size(); ++i) {
      for (Operation *user : reached[i].getUsers()) {
        Operation *op = block.findAncestorOpInBlock(*user);
        if (phase.writers.contains(op))
          return phase.variablesOf(op).front();
        for (Value result : needs.contains(op) ? op->getResults() : ValueRange())
          if (isa<RankedTensorType>(result.getType()) && !isScalar(result))
            reached.insert(result);
      }
    }
    return cast<VariableOp>(offer.neighbour);
  }

  /// Returns the tokens for all that must have happened before any variable changes.
  SmallVector<Value> offerAll() {
    SetVector<Value> arrived;
    for (Operation &op : block) {
      if (!phase.isStateful(&op) && !phase.variablesOf(&op).empty())
        arrived.insert_range(llvm::make_filter_range(op.getResults(), isToken));
      if (phase.isStateful(&op) && needs.contains(&op))
        for (Value token : llvm::filter_to_vector(inputsOf(&op), isToken))
          addEarlyTokens(token, arrived);
    }
    llvm::StringMap<int> counts;
    for (auto &[value, offer] : offers) {
      Expr own = builder(value);
      if (!isPlain(toElementType(own.element())))
        builder.fail("synchronous replicas cannot pool ", describe(value.getLoc()), ", which is ",
                     value.getType(), ", for the update of ", describe(offer.neighbour->getLoc()));
      VariableOp neighbour = neighbourOf(value, offer);
      std::string name = resourceKey(neighbour);
      offer.neighbour = neighbour;
      offer.meeting =
          round.declareMeeting(neighbour, strCat("dtf/gradients/", name, "/", counts[name]++));
      offer.offered =
          isa<FloatType>(own.element()) || offer.how != Pooling::Mean ? own : own.wide();
      arrived.insert(builder.emit<OfferOp>(offer.meeting, offer.offered, ValueRange()));
    }
    return {arrived.begin(), arrived.end()};
  }

  void addEarlyTokens(Value token, SetVector<Value> &tokens) {
    Operation *source = token.getDefiningOp();
    if (!source || (!phase.isLate(source) && !phase.isStateful(source)))
      tokens.insert(token);
    else if (isa<JoinOp>(source) && openedJoins.insert(source).second)
      for (Value each : source->getOperands())
        addEarlyTokens(each, tokens);
  }

  static RankedTensorType withOpenRows(RankedTensorType type) {
    SmallVector<int64_t> shape(type.getShape());
    shape.front() = ShapedType::kDynamic;
    return type.clone(shape);
  }

  Expr pooledValueOf(Value value, Offer &offer) {
    bool joins = offer.how != Pooling::Mean;
    if (!offer.total) {
      OpBuilder::InsertionGuard restore(builder);
      llvm::SaveAndRestore group(builder.group, groupOf(offer.meeting.getDefiningOp()));
      builder.setInsertionPointAfterValue(round.replicas);
      RankedTensorType type = typeOf(offer.offered);
      offer.total =
          builder
              .emit<TotalOp>(joins ? withOpenRows(type) : type, builder.getType<TokenType>(),
                             offer.meeting, round.replicas, offer.offered, shared.token, joins)
              .getResult();
    }
    Expr total = builder(offer.total);
    // A bool stays true only if it is so in all replicas.
    return offer.how == Pooling::Indices
               ? total
               : (total / round.quorum).to(typeOf(value).getElementType());
  }

  /// Where copies go: into a claim's branch, or in front of it.
  struct Scope {
    IRMapping copies;
    /// The last effect in there.
    Value token;
  };

  Value copyOf(Value value, Scope &scope) {
    if (Value known = scope.copies.lookupOrNull(value))
      return known;
    if (auto *offer = offers.find(value); offer != offers.end()) {
      llvm::SaveAndRestore group(builder.group, &scope == &shared
                                                    ? groupOf(offer->second.meeting.getDefiningOp())
                                                    : builder.group);
      scope.copies.map(value, pooledValueOf(value, offer->second));
      return scope.copies.lookup(value);
    }
    auto found = needs.find(value.getDefiningOp());
    if (found == needs.end() || (!found->second.variable && !phase.varies(value)))
      return value;
    if (&scope != &shared && !found->second.variable && isScalar(value)) {
      OpBuilder::InsertionGuard restore(builder);
      builder.setInsertionPoint(claim);
      return copyOf(value, shared);
    }
    copy(value.getDefiningOp(), scope);
    return scope.copies.lookup(value);
  }

  void copy(Operation *op, Scope &scope) {
    SmallVector<Value> inputs = inputsOf(op);
    StringAttr group;
    for (Value input : inputs) {
      if (!isa<RankedTensorType>(input.getType()))
        continue;
      Value own = copyOf(input, scope);
      scope.copies.map(input, own);
      if (!group && own != input)
        group = groupOf(own.getDefiningOp());
    }
    for (Value token : llvm::make_filter_range(inputs, isToken))
      scope.copies.map(token, scope.token);
    Operation *copied = builder.clone(*op, scope.copies);
    // What all replicas compute stays beside the totals that it comes from.
    group = &scope == &shared && group ? group : builder.group;
    auto settle = [&](Operation *each) {
      setDevice(each, {});
      each->setDiscardableAttr(kGroupAttr, group);
    };
    settle(copied);
    for (Region &region : isControlFlow(copied) ? copied->getRegions() : MutableArrayRef<Region>())
      forEachScheduledOp(region.front(), settle);
    openRows(copied, op);
    if (auto tokens = llvm::filter_to_vector(ValueRange(copied->getResults()), isToken);
        !tokens.empty() && &scope != &shared)
      scope.token = builder.join(tokens);
  }

  /// Joined rows are more than one replica's.
  static void openRows(Operation *copied, Operation *op) {
    if ((!op->hasTrait<Elementwise>() && !isa<IdentityOp, UniqueOp>(op)) ||
        llvm::equal(copied->getOperandTypes(), op->getOperandTypes()))
      return;
    for (Value result : copied->getResults())
      result.setType(withOpenRows(typeOf(result)));
  }

  Value applyOnce(VariableOp leader, ValueRange after) {
    auto isOwn = [&](Operation *variable) {
      return variable && groups.isEquivalent(variable, leader);
    };
    SmallVector<Value> variables;
    for (VariableOp variable : llvm::make_filter_range(phase.written, isOwn))
      variables.push_back(variable);
    Value meeting = round.declareMeeting(leader, "dtf/updates/" + resourceKey(leader));
    claim = round.claim(meeting, {}, variables, after);
    Value done = round.onceFor(claim, [&] {
      Scope scope{{}, claim.getDone()};
      // The old values are read first.
      for (bool isStateful : {false, true})
        for (Operation &op : block)
          if (auto found = needs.find(&op); found != needs.end() && isOwn(found->second.variable) &&
                                            phase.isStateful(&op) == isStateful &&
                                            !phase.variablesOf(&op).empty() &&
                                            !scope.copies.lookupOrNull(&op))
            copy(&op, scope);
      return scope.token;
    });
    // The winner must not wait for its own task, which may have died by then.
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPoint(claim);
    for (Value input : inputsOf(done.getDefiningOp()))
      if (isa<RankedTensorType>(input.getType()) && input != claim.getWon() &&
          !input.getDefiningOp<ConstantOp>())
        claim.getAfterMutable().append(builder.emit<AwaitOp>(input).getResult());
    return done;
  }

  /// What leads up to the meeting no longer waits for a write.
  void detachFromWrites(ValueRange arrived) {
    OpBuilder front = OpBuilder::atBlockBegin(&block);
    Value nothing = JoinOp::create(front, builder.location, ValueRange());
    SetVector<Operation *> early;
    for (Value token : arrived)
      early.insert(token.getDefiningOp());
    early.remove(nullptr);
    for (size_t i = 0; i < early.size(); ++i) {
      replaceInputs(early[i], [&](Value input) {
        Operation *source = input.getDefiningOp();
        if (source && phase.isStateful(source) && !isToken(input))
          ExprBuilder(source).fail(
              "the gradients depend on ", describe(phase.variablesOf(source).front().getLoc()),
              " after the step has written it, but synchronous replicas write only at its end");
        if (source && phase.isStateful(source))
          return nothing;
        if (source)
          early.insert(source);
        return input;
      });
    }
  }

  /// Removes the updates that were copied. What came after them comes after the round.
  void retire(ValueRange arrived, Value done) {
    detachFromWrites(arrived);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      if (!phase.writers.contains(&op)) {
        if (needs.contains(&op) && isOpTriviallyDead(&op))
          op.erase();
        continue;
      }
      ExprBuilder there(&op);
      for (OpResult result : op.getResults()) {
        auto update = dyn_cast<UpdateOp>(op);
        if (isToken(result))
          result.replaceAllUsesWith(done);
        else if (update && !update.getRows() && !result.use_empty())
          result.replaceAllUsesWith(
              there.emit<ReadOp>(update.getVariables()[result.getResultNumber()], done)
                  .getResult());
        else if (!result.use_empty())
          there.fail("this writes ", describe(phase.variablesOf(&op).front().getLoc()),
                     ", so only one of the synchronous replicas runs it, but all need its result");
      }
      op.erase();
    }
    sortTopologically(&block, block.without_terminator());
  }

  Block &block;
  UpdatePhase phase;
  ExprBuilder builder;
  Round round;
  llvm::EquivalenceClasses<Operation *> groups;
  std::map<Operation *, Needs> needs;
  /// Writers, and the scalars whose old values they use.
  SetVector<std::pair<Operation *, Operation *>> scalarsRead;
  llvm::MapVector<Value, Offer> offers;
  DenseSet<Operation *> openedJoins;
  /// A variable of the writer whose needs are being found.
  Operation *surveyed = nullptr;
  /// The one whose branch is being built.
  ClaimOp claim;
  Scope shared;
};

} // namespace
} // namespace gradients

namespace {

struct SynchronizePass : impl::SynchronizePassBase<SynchronizePass> {
  using Base::Base;

  void runInOrder() override {
    if (syncReplicas == 0)
      return markAllAnalysesPreserved();
    auto has = [](Operation *root, function_ref<bool(Operation *)> isWanted) {
      auto visit = [&](Operation *op) {
        return !isa<NodeOp>(op) && isWanted(op) ? WalkResult::interrupt() : WalkResult::advance();
      };
      return root->walk(visit).wasInterrupted();
    };
    // If nothing says which entries train, all that write do.
    bool isTold = has(getOperation(), [](Operation *op) {
      return isa<MeetOp>(op) || gradients::computesGradient(op);
    });
    try {
      for (func::FuncOp entry : entriesOf(getOperation())) {
        if (isHelperEntry(entry.getName()) || has(entry, llvm::IsaPred<MeetOp>) ||
            (isTold && !has(entry, gradients::computesGradient)))
          continue;
        gradients::unifyHandles(entry);
        if (gradients::UpdatePhase(entry).writers.empty())
          continue;
        gradients::forwardAssignments(entry);
        gradients::separateKeys(entry);
        gradients::Synchronizer(entry, syncReplicas).run();
      }
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace dtf
