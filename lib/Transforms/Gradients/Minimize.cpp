#include "Minimize.h"

#include "Activity.h"
#include "LockStep.h"

#include "dtf/Dialect/Optimizers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::gradients {

StringAttr groupBeside(VariableOp variable) {
  if (!groupOf(variable))
    variable->setDiscardableAttr(
        kGroupAttr,
        StringAttr::get(variable.getContext(), resourceKey(variable) + " and its slots"));
  return groupOf(variable);
}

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

using Numbers = SmallVector<std::pair<StringRef, double>>;

struct Recipe {
  optimizers::Rule rule;
  /// Their names, and what they start from.
  Numbers slots;
  /// Their names and defaults, in the rule's order, after the rate.
  Numbers settings;
};

/// The defaults are those of TensorFlow 1.
Recipe recipeFor(Optimizer optimizer) {
  using namespace optimizers;
  std::array<Recipe, 8> recipes{{
      {gradientDescent, {}, {}},
      {momentum, {{"velocity", 0}}, {{"momentum", 0.9}}},
      {nesterov, {{"velocity", 0}}, {{"momentum", 0.9}}},
      {adam,
       {{"mean", 0}, {"mean_square", 0}},
       {{"beta1", 0.9}, {"beta2", 0.999}, {"epsilon", 1e-8}}},
      {adagrad, {{"squares", 0.1}}, {}},
      {adadelta,
       {{"mean_square", 0}, {"mean_square_step", 0}},
       {{"decay", 0.95}, {"epsilon", 1e-8}}},
      {rmsProp,
       {{"mean_square", 1}, {"velocity", 0}},
       {{"decay", 0.9}, {"momentum", 0}, {"epsilon", 1e-10}}},
      {ftrl, {{"squares", 0.1}, {"linear", 0}}, {{"l1", 0}, {"l2", 0}, {"rate_power", -0.5}}},
  }};
  return recipes[static_cast<size_t>(optimizer)];
}

class Minimizer {
public:
  Minimizer(MinimizeOp op, function_ref<func::FuncOp(VariableOp)> init)
      : op(op), init(init), builder(op), recipe(recipeFor(op.getOptimizer())) {
    for (NamedAttribute given : op.getSettings().value_or(builder.getDictionaryAttr({}))) {
      if (op.getOptimizer() == Optimizer::Adam && given.getName() == "lazy") {
        auto flag = dyn_cast<BoolAttr>(given.getValue());
        if (!flag)
          builder.fail("adam's setting \"lazy\" must be true or false, but is ", given.getValue());
        isLazy = flag.getValue();
        continue;
      }
      auto *setting = llvm::find_if(
          recipe.settings, [&](const auto &each) { return each.first == given.getName(); });
      if (setting == recipe.settings.end() || !isa<FloatAttr>(given.getValue()))
        builder.fail(stringifyOptimizer(op.getOptimizer()), " has no float setting ",
                     given.getName(), "; it has (",
                     llvm::join(llvm::make_first_range(recipe.settings), ", "), ")");
      setting->second = cast<FloatAttr>(given.getValue()).getValueAsDouble();
    }
  }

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

    op.replaceAllUsesWith(quorum > 0 ? applyInLockStep(builder, op, quorum, updates)
                                     : applyAtOnce(updates));
    op.erase();
  }

private:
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
    SmallVector<Value> state{variable};
    for (auto [name, start] : recipe.slots)
      state.push_back(declareSlot(variable, name, variable.getType().getHeld(), start));
    SmallVector<Value> written = state;
    // Each variable counts its own steps, so that no ps needs to ask another.
    Value counter;
    if (op.getOptimizer() == Optimizer::Adam)
      written.push_back(counter = declareSlot(variable, "steps",
                                              RankedTensorType::get({}, builder.getI64Type()), 0));

    return {written, gradient,
            [this, variable, state, counter](const Rows &rows, ValueRange after) -> Value {
              Exprs settings = settingsFor(variable, counter, after);
              if (counter && rows.indices && !isLazy)
                return optimizers::buildSparseAdam(builder, state, rows.indices, rows.values,
                                                   settings, after);
              auto rule = [&](const Exprs &values) {
                return recipe.rule(values, rows.values, settings);
              };
              return optimizers::buildUpdate(builder, state, rows.indices, after, rule).getDone();
            }};
  }

  MinimizeOp op;
  function_ref<func::FuncOp(VariableOp)> init;
  ExprBuilder builder;
  Recipe recipe;
  /// Adam leaves alone the rows that a sparse gradient lacks.
  bool isLazy = false;
};

} // namespace

void expandMinimize(MinimizeOp op, unsigned quorum, function_ref<func::FuncOp(VariableOp)> init) {
  Minimizer(op, init).run(quorum);
}

} // namespace dtf::gradients
