#include "dtf/Dialect/Optimizers.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::optimizers {

static Expr sqrt(Expr x) { return apply<SqrtOp>(x); }

/// Moves `mean` toward `sample`, keeping the share `decay` of the distance.
static Expr blend(Expr mean, Expr sample, Expr decay) {
  return mean + ((sample - mean) * (1 - decay));
}

Exprs gradientDescent(const Exprs &state, Expr gradient, const Exprs &settings) {
  return {state[0] - (gradient * settings[0])};
}

Exprs momentum(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr velocity = (state[1] * settings[1]) + gradient;
  return {state[0] - (velocity * settings[0]), velocity};
}

Exprs nesterov(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr velocity = (state[1] * settings[1]) + gradient;
  return {state[0] - ((gradient + (velocity * settings[1])) * settings[0]), velocity};
}

static Expr adamStep(Expr direction, Expr meanSquare, const Exprs &settings) {
  Expr rate = settings[2] * sqrt(1 - settings[1]) / (1 - settings[0]);
  return direction * rate / (sqrt(meanSquare) + settings[5]);
}

static Exprs adamRule(const Exprs &state, Expr gradient, const Exprs &settings, bool looksAhead) {
  Expr mean = blend(state[1], gradient, settings[3]);
  Expr meanSquare = blend(state[2], gradient * gradient, settings[4]);
  Expr direction = looksAhead ? blend(mean, gradient, settings[3]) : mean;
  return {state[0] - adamStep(direction, meanSquare, settings), mean, meanSquare};
}

Exprs adam(const Exprs &state, Expr gradient, const Exprs &settings) {
  return adamRule(state, gradient, settings, false);
}

Exprs nesterovAdam(const Exprs &state, Expr gradient, const Exprs &settings) {
  return adamRule(state, gradient, settings, true);
}

Exprs adagrad(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr squares = state[1] + (gradient * gradient);
  Expr scale = settings.size() > 1 ? sqrt(squares) + settings[1] : sqrt(squares);
  return {state[0] - (gradient * settings[0] / scale), squares};
}

Exprs adadelta(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr meanSquare = blend(state[1], gradient * gradient, settings[1]);
  Expr step = sqrt(state[2] + settings[2]) / sqrt(meanSquare + settings[2]) * gradient;
  return {state[0] - (step * settings[0]), meanSquare, blend(state[2], step * step, settings[1])};
}

Exprs rmsProp(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr meanSquare = blend(state[1], gradient * gradient, settings[1]);
  Expr velocity =
      (state[2] * settings[2]) + (gradient * settings[0] / sqrt(meanSquare + settings[3]));
  return {state[0] - velocity, meanSquare, velocity};
}

Exprs ftrl(const Exprs &state, Expr gradient, const Exprs &settings) {
  auto power = settings[3].getDefiningOp<ConstantOp>();
  bool isRoot = power && isa<SplatElementsAttr>(power.getValue()) &&
                power.getValue().getSplatValue<APFloat>().isExactlyValue(-0.5);
  auto inverseRate = [&](Expr sum) {
    return (isRoot ? sqrt(sum) : apply<PowOp>(sum, -settings[3])) / settings[0];
  };
  Expr squares = state[1] + (gradient * gradient);
  Expr linear = state[2] + gradient - ((inverseRate(squares) - inverseRate(state[1])) * state[0]);
  Expr clipped = apply<MaximumOp>(apply<MinimumOp>(linear, settings[1]), -settings[1]);
  return {(clipped - linear) / (inverseRate(squares) + (2 * settings[2])), squares, linear};
}

UpdateOp buildUpdate(ExprBuilder &builder, ValueRange variables, Value rows, ValueRange after,
                     function_ref<Exprs(const Exprs &)> formula) {
  auto types = llvm::map_to_vector(variables.getTypes(), [&](Type variable) -> Type {
    return UpdateOp::partOf(cast<VariableType>(variable), rows ? rows.getType() : Type());
  });
  auto op = UpdateOp::create(builder, builder.location, types, TokenType::get(builder.getContext()),
                             variables, rows, after);
  setDevice(op, builder.device);
  if (builder.group)
    op->setDiscardableAttr(kGroupAttr, builder.group);
  OpBuilder::InsertionGuard restore(builder);
  llvm::SaveAndRestore group(builder.group, StringAttr());
  llvm::SaveAndRestore device(builder.device, DeviceAttr());
  Block *body = builder.createBlock(&op.getRegion(), {}, types,
                                    SmallVector<Location>(types.size(), builder.location));
  Exprs values =
      formula(llvm::map_to_vector(body->getArguments(), [&](Value x) { return builder(x); }));
  YieldOp::create(builder, builder.location, llvm::to_vector_of<Value>(values));
  return op;
}

Value buildSparseAdam(ExprBuilder &builder, ValueRange variables, Value rows, Expr gradient,
                      const Exprs &settings, ValueRange after) {
  auto decay = [&](const Exprs &moments) {
    return Exprs{moments[0] * settings[3], moments[1] * settings[4]};
  };
  auto addGradient = [&](const Exprs &moments) {
    return Exprs{moments[0] + (gradient * (1 - settings[3])),
                 moments[1] + (gradient * gradient * (1 - settings[4]))};
  };
  auto move = [&](const Exprs &state) {
    return Exprs{state[0] - adamStep(state[1], state[2], settings), state[1], state[2]};
  };
  // Nothing changes until all that can fail or wait is over.
  SmallVector<Value> ready(after);
  for (Value needed : {Value(gradient), Value(settings[0]), Value(settings[2])})
    if (!needed.getDefiningOp<ConstantOp>())
      ready.push_back(builder.emit<AwaitOp>(needed));
  Value decayed = buildUpdate(builder, variables.drop_front(), {}, ready, decay).getDone();
  Value added = buildUpdate(builder, variables.drop_front(), rows, decayed, addGradient).getDone();
  return buildUpdate(builder, variables, {}, added, move).getDone();
}

} // namespace dtf::optimizers
