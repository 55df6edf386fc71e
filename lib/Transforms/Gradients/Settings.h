// What the settings of a `dtf.minimize` mean. docs/training.md lists them.

#ifndef DTF_TRANSFORMS_GRADIENTS_SETTINGS_H
#define DTF_TRANSFORMS_GRADIENTS_SETTINGS_H

#include "dtf/Dialect/Gradients.h"
#include "dtf/Dialect/Optimizers.h"

namespace dtf::gradients {

using Numbers = llvm::SmallVector<std::pair<llvm::StringRef, double>>;

struct Recipe {
  optimizers::Rule rule;
  /// Their names, and what they start from.
  Numbers slots;
  /// Their names and values, in the rule's order, after the rate.
  Numbers settings;
};

struct Settings {
  /// Fails for one that is unknown, or makes no sense.
  Settings(ExprBuilder &builder, MinimizeOp op);

  bool hasSchedule() const { return warmupSteps > 0 || schedule != Schedule::Constant; }
  /// The rate after `steps` steps.
  Expr scheduled(Expr rate, Expr steps) const;
  /// By `clip_value` and `clip_norm`.
  Expr clipped(Expr gradient) const;

  enum class Schedule : uint8_t { Constant, Linear, Cosine, Exponential };

  Recipe recipe;
  /// Adam leaves alone the rows that a sparse gradient lacks.
  bool isLazy = false;
  /// Each is 0 if it is not given.
  double clipValue = 0, clipNorm = 0, globalClipNorm = 0, weightDecay = 0;
  double warmupSteps = 0, decaySteps = 0, decayTo = 0;
  Schedule schedule = Schedule::Constant;
  bool isStaircase = false;
};

/// In f32 at least.
Expr sumOfSquares(Expr x);
/// What scales tensors whose squares add up to `squares`, so that their norm is at most `limit`.
Expr scaleToNorm(Expr squares, double limit);

} // namespace dtf::gradients

#endif // DTF_TRANSFORMS_GRADIENTS_SETTINGS_H
