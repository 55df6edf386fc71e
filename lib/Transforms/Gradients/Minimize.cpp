#include "Minimize.h"

#include "Activity.h"
#include "LockStep.h"
#include "Round.h"
#include "Settings.h"
#include "UpdatePhase.h"

using namespace mlir;

namespace dtf::gradients {

Rows mergeRows(ArrayRef<Rows> parts) {
  Exprs indices, values;
  for (const Rows &part : parts) {
    Exprs shape{part.indices.count()};
    indices.push_back(part.indices.reshape(shape).wide());
    llvm::append_range(shape, llvm::drop_begin(part.values.shape(), part.indices.rank()));
    values.push_back(part.values.reshape(shape));
  }
  Expr all = concat(indices, 0);
  Expr rows = concat(values, 0);
  auto [distinct, positions] = unique(all);
  Exprs shape = rows.shape();
  shape[0] = distinct.dim(0);
  return {distinct, rows.like(0).broadcast(shape).scatter(Combining::Add, positions, rows)};
}

namespace {

class Minimizer {
public:
  Minimizer(MinimizeOp op, function_ref<func::FuncOp(VariableOp)> init)
      : op(op), init(init), builder(op), given(builder, op), recipe(given.recipe) {}

  void run(unsigned quorum) {
    for (Value operand : op->getOperands())
      if (isResource(operand.getType()) && !operand.getDefiningOp<VariableOp>())
        builder.fail(
            "the variable ", describe(operand.getLoc()),
            " is passed in, but an optimizer needs its name; declare it with dtf.variable");
    // A variable that is listed twice still takes one step.
    SmallVector<Value> variables =
        SetVector<Value>(op.getVariables().begin(), op.getVariables().end()).takeVector();
    if (variables.empty())
      op->getParentOfType<func::FuncOp>().walk([&](VariableOp variable) {
        if (isa<FloatType>(variable.getType().getHeld().getElementType()))
          variables.push_back(variable);
      });
    DenseSet<Value> active = findActive(builder, op, op.getLoss(), variables);
    Backward backward(builder, active, op.getColocated());
    Expr loss = builder(op.getLoss());
    backward.add(loss, loss.like(1).broadcast(loss.shape()));
    backward.run(*op->getBlock(), op);

    if (given.hasSchedule()) {
      Expr steps = builder(builder.emit<ReadOp>(op.getCounter(), op.getAfter()).getResult());
      op.getRateMutable().assign(given.scheduled(builder(op.getRate()), steps));
    }
    // The norm spans all variables, so no one claim can see it. `dtf-synchronize` knows how.
    marksGradients = quorum > 0 && given.globalClipNorm > 0;

    SmallVector<PendingUpdate> updates;
    for (Value variable : variables) {
      if (!backward.adjointOf(variable).isZero())
        updates.push_back(prepare(variable.getDefiningOp<VariableOp>(), backward));
      else if (!op.getVariables().empty())
        builder.fail("the loss does not depend on the variable ", describe(variable.getLoc()));
    }
    if (updates.empty())
      builder.fail("the loss depends on no variable");
    if (Value counter = op.getCounter())
      op->getParentOfType<func::FuncOp>()->setAttr(
          kGlobalStepAttr, builder.getStringAttr(resourceKey(counter.getDefiningOp<VariableOp>())));

    if (given.globalClipNorm > 0)
      clipTogether(updates);
    op.replaceAllUsesWith(quorum > 0 && !marksGradients
                              ? applyInLockStep(builder, op, quorum, updates)
                              : applyAtOnce(updates));
    op.erase();
  }

private:
  void clipTogether(MutableArrayRef<PendingUpdate> updates) {
    Expr squares = builder.scalar(builder.getF64Type(), 0);
    for (const PendingUpdate &update : updates)
      squares = squares + sumOfSquares(update.gradient.values).to(squares.element());
    Expr scale = scaleToNorm(squares, given.globalClipNorm);
    for (PendingUpdate &update : updates)
      update.gradient.values = update.gradient.values * scale.to(update.gradient.values.element());
  }

  Value applyAtOnce(ArrayRef<PendingUpdate> updates) {
    Value done = builder.join(llvm::map_to_vector(updates, [&](const PendingUpdate &update) {
      return update.apply(update.gradient, op.getAfter());
    }));
    return op.getCounter() ? builder.emit<AssignAddOp>(op.getCounter(), builder.integer(1), done)
                           : done;
  }

  /// Declares a variable beside `owner`, here and in `init`.
  Value declareSlot(VariableOp owner, StringRef suffix, RankedTensorType type, double start) {
    if (!type.hasStaticShape())
      builder.fail("the optimizer's slots need a static shape, but ", describe(owner.getLoc()),
                   " holds ", type);

    std::string name =
        (owner.getSharedName() + "/" + stringifyOptimizer(op.getOptimizer()) + "/" + suffix).str();
    auto declare = [&](Operation *before) {
      ExprBuilder there(before);
      there.location = NameLoc::get(there.getStringAttr(name), op.getLoc());
      there.device = {};
      there.group = groupBeside(owner);
      return there.emit<VariableOp>(VariableType::get(type.getContext(), type), name,
                                    owner.getContainer());
    };
    Operation *end = &init(owner).front().back();
    Value inInit = declare(end);
    ExprBuilder there(end);
    there.location = inInit.getLoc();
    there.emit<AssignOp>(inInit,
                         there.scalar(type.getElementType(), start)
                             .broadcast(there.typed<UndefinedOp>(type).shape()),
                         ValueRange());
    return declare(op);
  }

  /// `counter` is Adam's count of the variable's steps, and otherwise null.
  Exprs settingsFor(VariableOp variable, Value counter, ValueRange after) {
    Expr rate = builder(op.getRate()).to(variable.getType().getHeld().getElementType());
    Exprs settings{rate};
    for (auto [name, value] : recipe.settings)
      settings.push_back(rate.like(value));
    if (!counter)
      return settings;
    UpdateOp count = optimizers::buildUpdate(
        builder, counter, {}, after, [](const Exprs &state) { return Exprs{state[0] + 1}; });
    llvm::SaveAndRestore device(builder.device, DeviceAttr());
    llvm::SaveAndRestore group(builder.group, groupOf(variable));
    Expr steps = builder(count.getValues().front()).to(rate.element());
    settings.insert(settings.begin(),
                    {apply<PowOp>(settings[1], steps), apply<PowOp>(settings[2], steps)});
    return settings;
  }

  PendingUpdate prepare(VariableOp variable, Backward &backward) {
    Adjoint adjoint = backward.adjointOf(variable);
    Rows gradient =
        adjoint.dense ? Rows{{}, backward.denseOf(variable)} : mergeRows(adjoint.sparse);
    if (marksGradients) {
      gradient.values = markGradient(gradient.values);
      // The replicas' rows are joined at the mark, and may repeat again.
      if (gradient.indices)
        gradient = mergeRows(Rows{markGradient(gradient.indices), gradient.values});
    }
    SmallVector<Value> state{variable};
    for (auto [name, start] : recipe.slots)
      state.push_back(declareSlot(variable, name, variable.getType().getHeld(), start));
    SmallVector<Value> written = state;
    // Each variable counts its own steps, so that no ps needs to ask another.
    Value counter;
    if (op.getOptimizer() == Optimizer::Adam)
      written.push_back(counter = declareSlot(variable, "steps",
                                              RankedTensorType::get({}, builder.getI64Type()), 0));

    return {written, gradient, [this, state, counter](const Rows &rows, ValueRange after) {
              return update(state, counter, {rows.indices, given.clipped(rows.values)}, after);
            }};
  }

  /// `state` is the variable and its slots.
  Value update(ArrayRef<Value> state, Value counter, const Rows &gradient, ValueRange after) {
    auto variable = state.front().getDefiningOp<VariableOp>();
    Exprs settings = settingsFor(variable, counter, after);
    Expr kept;
    if (given.weightDecay > 0)
      kept = (1 - (builder(op.getRate()) * given.weightDecay)).to(gradient.values.element());
    SmallVector<Value> ready(after);
    if (counter && gradient.indices && !given.isLazy) {
      if (kept) {
        ready.push_back(builder.emit<AwaitOp>(gradient.values));
        auto decay = [&](const Exprs &values) { return Exprs{values[0] * kept}; };
        ready = {optimizers::buildUpdate(builder, state.front(), {}, ready, decay).getDone()};
      }
      return optimizers::buildSparseAdam(builder, state, gradient.indices, gradient.values,
                                         settings, ready);
    }
    auto rule = [&](Exprs values) {
      values[0] = kept ? values[0] * kept : values[0];
      return recipe.rule(values, gradient.values, settings);
    };
    return optimizers::buildUpdate(builder, state, gradient.indices, ready, rule).getDone();
  }

  MinimizeOp op;
  function_ref<func::FuncOp(VariableOp)> init;
  ExprBuilder builder;
  Settings given;
  const Recipe &recipe;
  bool marksGradients = false;
};

} // namespace

void expandMinimize(MinimizeOp op, unsigned quorum, function_ref<func::FuncOp(VariableOp)> init) {
  Minimizer(op, init).run(quorum);
}

} // namespace dtf::gradients
