#include "Settings.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

using namespace mlir;

namespace dtf::gradients {

/// The defaults are those of TensorFlow 1.
static Recipe recipeFor(Optimizer optimizer) {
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

static Settings::Schedule parseSchedule(ExprBuilder &builder, Attribute given) {
  constexpr std::array<StringLiteral, 4> names{"constant", "linear", "cosine", "exponential"};
  auto text = dyn_cast<StringAttr>(given);
  const auto *found = llvm::find(names, text ? text.getValue() : "");
  if (found == names.end())
    builder.fail("the schedule must be one of (", llvm::join(names, ", "), "), but is ", given);
  return static_cast<Settings::Schedule>(found - names.begin());
}

Settings::Settings(ExprBuilder &builder, MinimizeOp op) : recipe(recipeFor(op.getOptimizer())) {
  StringRef optimizer = stringifyOptimizer(op.getOptimizer());
  std::array<std::pair<StringRef, double *>, 7> common{{{"clip_value", &clipValue},
                                                        {"clip_norm", &clipNorm},
                                                        {"global_clip_norm", &globalClipNorm},
                                                        {"weight_decay", &weightDecay},
                                                        {"warmup_steps", &warmupSteps},
                                                        {"decay_steps", &decaySteps},
                                                        {"decay_to", &decayTo}}};
  for (NamedAttribute given : op.getSettings().value_or(builder.getDictionaryAttr({}))) {
    StringAttr name = given.getName();
    Attribute value = given.getValue();
    auto isNamed = [&](const auto &each) { return each.first == name; };
    if (name == "staircase" || (op.getOptimizer() == Optimizer::Adam && name == "lazy")) {
      if (!isa<BoolAttr>(value))
        builder.fail(optimizer, "'s setting ", name, " must be true or false, but is ", value);
      (name == "lazy" ? isLazy : isStaircase) = cast<BoolAttr>(value).getValue();
    } else if (name == "schedule") {
      schedule = parseSchedule(builder, value);
    } else if (auto *number = llvm::find_if(common, isNamed); number != common.end()) {
      auto real = dyn_cast<FloatAttr>(value);
      auto whole = isa<BoolAttr>(value) ? nullptr : dyn_cast<IntegerAttr>(value);
      *number->second = real    ? real.getValueAsDouble()
                        : whole ? whole.getValue().signedRoundToDouble()
                                : -1;
      if (!std::isfinite(*number->second) || *number->second < 0)
        builder.fail("the setting ", name, " must be a number from 0 on, but is ", value);
    } else if (auto *own = llvm::find_if(recipe.settings, isNamed);
               own != recipe.settings.end() && isa<FloatAttr>(value)) {
      own->second = cast<FloatAttr>(value).getValueAsDouble();
    } else {
      builder.fail(optimizer, " has no float setting ", name, "; it has (",
                   llvm::join(llvm::make_first_range(recipe.settings), ", "), "), and all have (",
                   llvm::join(llvm::make_first_range(common), ", "), ")");
    }
  }
  bool decays = schedule != Schedule::Constant;
  if (decays != (decaySteps > 0) || (!decays && (decayTo > 0 || isStaircase)))
    builder.fail("a rate decays by a schedule and decay_steps together");
  if (schedule == Schedule::Exponential && decayTo == 0)
    builder.fail(
        "an exponential schedule needs decay_to, the share that is left after decay_steps");
  if (hasSchedule() && !op.getCounter())
    builder.fail("a schedule goes by the steps so far, so the optimizer must be counting them");
}

Expr Settings::scheduled(Expr rate, Expr steps) const {
  steps = steps.to(rate.builder().getF64Type());
  Expr share = steps.like(1);
  if (schedule != Schedule::Constant) {
    Expr progress = apply<MaximumOp>(steps - warmupSteps, 0) / decaySteps;
    progress = isStaircase ? apply<FloorOp>(progress) : progress;
    Expr capped = apply<MinimumOp>(progress, 1);
    if (schedule == Schedule::Exponential)
      share = apply<PowOp>(decayTo, progress);
    else if (schedule == Schedule::Linear)
      share = 1 + (capped * (decayTo - 1));
    else
      share = decayTo + ((1 + apply<CosOp>(capped * std::numbers::pi)) * ((1 - decayTo) / 2));
  }
  if (warmupSteps > 0)
    share = share * apply<MinimumOp>(steps / warmupSteps, 1);
  return rate * share.to(rate.element());
}

Expr Settings::clipped(Expr gradient) const {
  if (clipNorm > 0)
    gradient = gradient * scaleToNorm(sumOfSquares(gradient), clipNorm).to(gradient.element());
  if (clipValue > 0)
    gradient = apply<MaximumOp>(apply<MinimumOp>(gradient, clipValue), -clipValue);
  return gradient;
}

Expr sumOfSquares(Expr x) {
  x = x.element().isF64() ? x : x.to(x.builder().getF32Type());
  return (x * x).reduceAll(Reduction::Sum);
}

Expr scaleToNorm(Expr squares, double limit) {
  return limit / apply<MaximumOp>(apply<SqrtOp>(squares), limit);
}

} // namespace dtf::gradients
