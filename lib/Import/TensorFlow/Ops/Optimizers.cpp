// Each optimizer has four ops: dense or sparse, on references or on handles.

#include "../Converter.h"

#include "dtf/Dialect/Optimizers.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

Exprs frozenAdagrad(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr root = apply<SqrtOp>(state[1]);
  return {state[0] - (gradient * settings[0] / (settings.size() > 1 ? root + settings[1] : root)),
          state[1]};
}

/// The linear term is kept multiplied by the rate, which may then be 0.
Exprs scaledFtrl(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr rate = settings[0];
  return optimizers::ftrl({state[0], state[1], state[2] + (gradient * (rate - 1))}, gradient,
                          {rate.like(1), settings[1] * rate, settings[2] * rate, settings[3]});
}

/// The rate, L1, L2, the L2 shrinkage and the power of the rate. Shrinkage changes only the
/// gradient that the linear term gets.
template <bool isScaled>
Exprs shrinkingFtrl(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr shrinkage = 2 * settings[3] * state[0];
  Exprs shrunk{state[0], state[1], state[2] + (isScaled ? shrinkage * settings[0] : shrinkage)};
  Exprs others{settings[0], settings[1], settings[2], settings[4]};
  return isScaled ? scaledFtrl(shrunk, gradient, others)
                  : optimizers::ftrl(shrunk, gradient, others);
}

/// Moves `x` toward 0 by `amount`, and no further.
Expr shrink(Expr x, Expr amount) {
  return apply<SignOp>(x) * apply<MaximumOp>(apply<AbsOp>(x) - amount, 0);
}

/// The rate, L1 and L2.
Exprs proximalDescent(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr rate = settings[0];
  return {shrink(state[0] - (gradient * rate), rate * settings[1]) / (1 + (rate * settings[2]))};
}

Exprs proximalAdagrad(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr squares = state[1] + (gradient * gradient);
  Expr rate = settings[0] / apply<SqrtOp>(squares);
  return {proximalDescent(state, gradient, {rate, settings[1], settings[2]}).front(), squares};
}

/// The slots are the gradients' sum and the sum of their squares. The rate, L1, L2 and the step.
Exprs dualAveraging(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr sum = state[1] + gradient;
  Expr squares = state[2] + (gradient * gradient);
  Expr step = settings[3].to(gradient.element());
  return {-settings[0] * shrink(sum, settings[1] * step) /
              ((settings[2] * step * settings[0]) + apply<SqrtOp>(squares)),
          sum, squares};
}

/// The slots are the mean, the mean square and the velocity, and the settings those of RMSProp.
Exprs centeredRmsProp(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr mean = state[1] + ((gradient - state[1]) * (1 - settings[1]));
  Expr meanSquare = state[2] + (((gradient * gradient) - state[2]) * (1 - settings[1]));
  Expr deviation = apply<SqrtOp>(meanSquare - (mean * mean) + settings[3]);
  Expr velocity = (state[3] * settings[2]) + (gradient * settings[0] / deviation);
  return {state[0] - velocity, mean, meanSquare, velocity};
}

/// Unlike TensorFlow 1's, its velocity includes the rate. The rate and the momentum.
template <bool looksAhead>
Exprs kerasMomentum(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr step = gradient * settings[0];
  Expr velocity = (state[1] * settings[1]) - step;
  return {state[0] + (looksAhead ? (velocity * settings[1]) - step : velocity), velocity};
}

/// The slots are the mean and the largest size. Beta 1 to the power of the step, the rate, beta 1,
/// beta 2 and epsilon.
Exprs adaMax(const Exprs &state, Expr gradient, const Exprs &settings) {
  Expr mean = state[1] + ((gradient - state[1]) * (1 - settings[2]));
  Expr largest = apply<MaximumOp>(state[2] * settings[3], apply<AbsOp>(gradient));
  return {state[0] - (settings[1] / (1 - settings[0]) * (mean / (largest + settings[4]))), mean,
          largest};
}

/// Adam, with a third slot for the largest mean square so far.
Exprs amsGrad(const Exprs &state, Expr gradient, const Exprs &settings) {
  Exprs plain = optimizers::adam(state, gradient, settings);
  Expr largest = apply<MaximumOp>(state[3], plain[2]);
  Expr rate = settings[2] * apply<SqrtOp>(1 - settings[1]) / (1 - settings[0]);
  return {state[0] - (plain[1] * rate / (apply<SqrtOp>(largest) + settings[5])), plain[1], plain[2],
          largest};
}

/// The inputs are the variables, and then the settings with the gradient among them. A sparse op
/// has its indices right after the gradient.
struct Optimizer {
  size_t numVariables, gradientPosition, numSettings;
  optimizers::Rule rule;
  optimizers::Rule withNesterov = nullptr;

  void operator()(NodeContext &node) const {
    bool isSparse = StringRef(node.node.op()).contains("Sparse");
    auto variables =
        llvm::map_to_vector(llvm::seq(numVariables), [&](size_t i) { return node.variable(i); });
    Expr gradient = node.input(gradientPosition);
    Expr rows = isSparse ? node.input(gradientPosition + 1) : Expr();
    if (rows &&
        (rows.rank() != 1 || cast<VariableType>(variables[0].getType()).getHeld().getRank() == 0))
      node.builder.fail("its indices must be a vector, and its variable must have rows");
    // An open size of the gradient must not hide the variable's.
    RankedTensorType part = UpdateOp::partOf(cast<VariableType>(variables[0].getType()),
                                             rows ? rows.getType() : Type());
    if (!refines(gradient.getType(), part))
      gradient = node.builder.typed<IdentityOp>(part, gradient, ValueRange());
    Exprs settings;
    for (size_t i = numVariables; settings.size() < numSettings; ++i)
      if (i < gradientPosition || i > gradientPosition + (isSparse ? 1 : 0))
        settings.push_back(node.input(i));
    optimizers::Rule chosen = withNesterov && node.flag("use_nesterov") ? withNesterov : rule;
    if (!node.flag("update_slots", true) && rule == optimizers::adagrad)
      chosen = frozenAdagrad;
    if (node.flag("multiply_linear_by_lr") && rule == optimizers::ftrl)
      chosen = scaledFtrl;
    if (node.flag("multiply_linear_by_lr") && rule == shrinkingFtrl<false>)
      chosen = shrinkingFtrl<true>;
    UpdateOp update = optimizers::buildUpdate(
        node.builder, variables, rows, node.after(),
        [&](const Exprs &state) { return chosen(state, gradient, settings); });
    node.happened(update.getDone(), variables);
    if (node.flow(0).isReference)
      node.forward(0);
  }
};

} // namespace

void addOptimizerOps(ConverterTable &table) {
  using namespace optimizers;
  table.add("ApplyGradientDescent ResourceApplyGradientDescent",
            Optimizer{1, 2, 1, gradientDescent});
  table.add("ApplyMomentum ResourceApplyMomentum SparseApplyMomentum ResourceSparseApplyMomentum",
            Optimizer{2, 3, 2, momentum, nesterov});
  table.add("ResourceApplyKerasMomentum ResourceSparseApplyKerasMomentum",
            Optimizer{2, 3, 2, kerasMomentum<false>, kerasMomentum<true>});
  table.add("ApplyAdaMax ResourceApplyAdaMax", Optimizer{3, 8, 5, adaMax});
  table.add("ResourceApplyAdamWithAmsgrad", Optimizer{4, 10, 6, amsGrad});
  table.add("ApplyAdam ResourceApplyAdam", Optimizer{3, 9, 6, adam, nesterovAdam});
  table.add("ApplyAdagrad ResourceApplyAdagrad SparseApplyAdagrad ResourceSparseApplyAdagrad",
            Optimizer{2, 3, 1, adagrad});
  table.add(
      "ApplyAdagradV2 ResourceApplyAdagradV2 SparseApplyAdagradV2 ResourceSparseApplyAdagradV2",
      Optimizer{2, 4, 2, adagrad});
  table.add("ApplyAdadelta ResourceApplyAdadelta SparseApplyAdadelta ResourceSparseApplyAdadelta",
            Optimizer{3, 6, 3, adadelta});
  table.add("ApplyRMSProp ResourceApplyRMSProp SparseApplyRMSProp ResourceSparseApplyRMSProp",
            Optimizer{3, 7, 4, rmsProp});
  table.add("ApplyFtrl ResourceApplyFtrl SparseApplyFtrl ResourceSparseApplyFtrl",
            Optimizer{3, 3, 4, ftrl});
  table.add("ApplyFtrlV2 ResourceApplyFtrlV2 SparseApplyFtrlV2 ResourceSparseApplyFtrlV2",
            Optimizer{3, 3, 5, shrinkingFtrl<false>});
  table.add("ApplyProximalGradientDescent ResourceApplyProximalGradientDescent "
            "SparseApplyProximalGradientDescent ResourceSparseApplyProximalGradientDescent",
            Optimizer{1, 4, 3, proximalDescent});
  table.add("ApplyProximalAdagrad ResourceApplyProximalAdagrad SparseApplyProximalAdagrad "
            "ResourceSparseApplyProximalAdagrad",
            Optimizer{2, 5, 3, proximalAdagrad});
  table.add(
      "ApplyAdagradDA ResourceApplyAdagradDA SparseApplyAdagradDA ResourceSparseApplyAdagradDA",
      Optimizer{3, 3, 4, dualAveraging});
  table.add("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp SparseApplyCenteredRMSProp "
            "ResourceSparseApplyCenteredRMSProp",
            Optimizer{4, 8, 4, centeredRmsProp});
}

} // namespace dtf::import::tensorflow
