// Generated code cannot fail, so what an integer op has no answer for is caught by a `dtf.assert`
// that the op waits for.

#include "Rewriting.h"

#include "dtf/Dialect/Datasets.h"
#include "dtf/Dialect/Expr.h"
#include "dtf/Dialect/Fusion.h"
#include "dtf/Transforms/Passes.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

std::optional<OperandCheck> checkOf(Operation *op) {
  auto checked = dyn_cast<CheckedOpInterface>(op);
  return checked ? checked.getOperandCheck() : std::nullopt;
}

/// Whether a number with this sign compares with 0 in that way.
bool signFits(Comparison comparison, int sign) {
  std::array outcomes{sign == 0, sign != 0, (sign < 0), sign <= 0, (sign > 0), sign >= 0};
  return outcomes[static_cast<size_t>(comparison)];
}

/// Sees through the max(size, 1) that the gradients of reductions divide by.
bool surelyFits(Comparison comparison, Value operand) {
  if (auto pack = operand.getDefiningOp<PackOp>())
    return llvm::all_of(pack.getInputs(), [&](Value part) { return surelyFits(comparison, part); });
  if (isa_and_present<IdentityOp, BroadcastOp>(operand.getDefiningOp()))
    return surelyFits(comparison, operand.getDefiningOp()->getOperand(0));
  if (auto floor = operand.getDefiningOp<MaximumOp>())
    return splatIntegerOf(floor.getRhs()) > 0 && signFits(comparison, 1);
  DenseIntElementsAttr constant;
  if (!matchPattern(operand, m_Constant(&constant)))
    return false;
  auto isFine = [&](const APInt &value) {
    return signFits(comparison, value.isNegative() ? -1 : value.isZero() ? 0 : 1);
  };
  return constant.isSplat() ? isFine(constant.getSplatValue<APInt>())
                            : llvm::all_of(constant, isFine);
}

bool needsCheck(Operation *op) {
  std::optional<OperandCheck> check = checkOf(op);
  return check && !surelyFits(check->comparison, op->getOperand(1));
}

/// Where `right` is a second operand that `op` can take.
Expr fits(Operation *op, Expr right) { return right.compare(checkOf(op)->comparison, 0); }

StringRef complaintOf(Operation *op) { return checkOf(op)->complaint; }

/// Asserts, in the name of `op`, that it can take these operands. Returns the token.
Value checkOperands(Operation *op, Expr left, Expr right) {
  ExprBuilder &builder = right.builder();
  builder.location = op->getLoc();
  Expr holds = fits(op, right);
  // With nothing to divide, any divisor will do.
  if (!left.type().hasStaticShape() || left.type().getNumElements() == 0)
    holds = apply<OrOp>(holds, left.count().compare(Comparison::Equal, 0));
  if (!checkOf(op)->showsOperand)
    return builder.emit<AssertOp>(holds, complaintOf(op), ValueRange(), ValueRange());
  return builder.emit<AssertOp>(holds, (complaintOf(op) + ":").str(), right, ValueRange());
}

void checkOp(Operation *op) {
  ExprBuilder builder(op);
  Expr right = builder(op->getOperand(1));
  Value checked = checkOperands(op, builder(op->getOperand(0)), right);
  op->setOperand(1, builder.typed<IdentityOp>(right.getType(), right, checked));
}

/// An update is one loop, so its operands are worked out in front of it, from a snapshot.
void checkUpdate(UpdateOp update) {
  Block &body = *update.getBody();
  if (llvm::none_of(llvm::make_pointer_range(body), needsCheck))
    return;
  ExprBuilder builder(update);
  IRMapping outside;
  for (auto [variable, argument] : llvm::zip(update.getVariables(), body.getArguments())) {
    Expr snapshot = builder(builder.emit<ReadOp>(variable, update.getAfter()).getResult());
    outside.map(argument, update.getRows() ? snapshot.gather(builder(update.getRows())) : snapshot);
  }
  for (Operation &op : body.without_terminator()) {
    auto operand = [&](unsigned index) {
      return builder(outside.lookupOrDefault(op.getOperand(index)));
    };
    if (needsCheck(&op))
      update.getAfterMutable().append(checkOperands(&op, operand(0), operand(1)));
    builder.clone(op, outside);
  }
}

/// An assertion would keep a loop of scalars from becoming one native function. Such a loop carries
/// a fault instead: the number of the first op that failed, or 0. It ends once there is one.
class ScalarLoopChecker {
public:
  void run(WhileOp loop) {
    ExprBuilder builder(loop);
    Operation *extended = carry(loop, builder.integer(0));
    builder.setInsertionPointAfter(extended);
    Expr fault = builder(extended->getResults().back());
    auto results = llvm::map_to_vector(extended->getResults().drop_back(), [](Value result) {
      return llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    });
    SmallVector<Value> tokens;
    for (auto [index, op] : llvm::enumerate(checked)) {
      builder.location = op->getLoc();
      tokens.push_back(builder.emit<AssertOp>(
          fault.compare(Comparison::NotEqual, static_cast<double>(index + 1)), complaintOf(op),
          ValueRange(), ValueRange()));
    }
    builder.location = extended->getLoc();
    for (auto [result, uses] : llvm::zip(extended->getResults(), results)) {
      Value later = builder.typed<IdentityOp>(result.getType(), result, tokens);
      for (OpOperand *use : uses)
        use->set(later);
    }
  }

private:
  /// Returns the fault at the block's end.
  Value carry(Block &block, Value fault) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (isControlFlow(&op)) {
        fault = carry(&op, fault)->getResults().back();
      } else if (needsCheck(&op)) {
        checked.push_back(&op);
        ExprBuilder builder(&op);
        Expr before = builder(fault);
        fault = apply<OrOp>(before.compare(Comparison::NotEqual, 0),
                            fits(&op, builder(op.getOperand(1))))
                    .select(before, builder.integer(std::ssize(checked)));
      }
    }
    return fault;
  }

  /// Replaces a branch or a loop by one whose last result is the fault.
  Operation *carry(Operation *op, Value fault) {
    bool isLoop = isa<WhileOp>(op);
    for (Region &region : op->getRegions()) {
      Value last =
          carry(region.front(), isLoop ? region.addArgument(fault.getType(), op->getLoc()) : fault);
      Operation *end = region.front().getTerminator();
      end->insertOperands(end->getNumOperands(), last);
      if (ExprBuilder builder(end); isa<ConditionOp>(end))
        end->setOperand(0, apply<AndOp>(builder(end->getOperand(0)),
                                        builder(last).compare(Comparison::Equal, 0)));
    }
    SmallVector<Value> operands(op->getOperands());
    if (isLoop)
      operands.push_back(fault);
    SmallVector<Type> types(op->getResultTypes());
    types.push_back(fault.getType());
    Operation *extended = rebuild(op, operands, types);
    op->replaceAllUsesWith(extended->getResults().drop_back());
    op->erase();
    return extended;
  }

  SmallVector<Operation *> checked;
};

bool holdsAny(Operation *root, function_ref<bool(Operation *)> matches) {
  return root
      ->walk([&](Operation *op) {
        return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

void insertChecks(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (needsCheck(&op))
      checkOp(&op);
    else if (auto update = dyn_cast<UpdateOp>(op))
      checkUpdate(update);
    else if ((!isControlFlow(&op) && !hasFunctions(&op)) || !holdsAny(&op, needsCheck))
      continue;
    else if (isa<WhileOp>(op) && !holdsAny(&op, std::not_fn(fitsScalarLoop)))
      ScalarLoopChecker().run(cast<WhileOp>(op));
    else
      for (Region &region : op.getRegions())
        insertChecks(region.front());
  }
}

struct InsertChecksPass : impl::InsertChecksPassBase<InsertChecksPass> {
  void runInOrder() override {
    try {
      if (!getOperation().isExternal())
        insertChecks(getOperation().front());
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace dtf
