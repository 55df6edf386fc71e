#include "SpecialFunctions.h"

#include <numbers>

using namespace mlir;

namespace dtf::import {

Expr withSignOf(Expr x, Expr magnitude) {
  return x.compare(Comparison::Equal, 0)
      .select(x, x.compare(Comparison::Less, 0).select(-magnitude, magnitude));
}

/// Beyond this, the square of a number would drown a 1, or overflow.
static constexpr double kLarge = 1e8;

Expr inverseSinh(Expr x) {
  Expr a = apply<AbsOp>(x);
  Expr small = apply<Log1pOp>(a + (a * a / (1 + apply<SqrtOp>(1 + (a * a)))));
  return withSignOf(
      x, a.compare(Comparison::Less, kLarge).select(small, apply<LogOp>(a) + std::numbers::ln2));
}

Expr inverseCosh(Expr x) {
  Expr above = x - 1;
  Expr small = apply<Log1pOp>(above + (apply<SqrtOp>(above) * apply<SqrtOp>(x + 1)));
  return x.compare(Comparison::Less, kLarge).select(small, apply<LogOp>(x) + std::numbers::ln2);
}

Expr inverseTanh(Expr x) {
  Expr a = apply<AbsOp>(x);
  return withSignOf(x, 0.5 * apply<Log1pOp>(2 * a / (1 - a)));
}

/// Each turn doubles the number of elements that every sum has taken in.
Expr runningLogSum(Expr x, int64_t axis, bool isExclusive, bool isReversed, LoopBuilder loop) {
  Expr size = x.dim(axis);
  Expr places = x.builder().iota(size, size.element());
  auto shifted = [&](Expr values, Expr distance) {
    Expr sources = isReversed ? places + distance : places - distance;
    Expr clamped = apply<MaximumOp>(apply<MinimumOp>(sources, size - 1), 0);
    return clamped.compare(Comparison::Equal, sources)
        .expandDims(axesBut(axis, x.rank()))
        .select(values.gather(clamped, axis), x.like(-HUGE_VAL));
  };
  Expr turns = apply<CeilOp>(apply<LogOp>((size + 1).to(x.element())) / std::numbers::ln2).wide();
  Expr first = isExclusive ? shifted(x, size.like(1)) : x;
  Exprs sums = loop(turns, {first}, [&](Expr turn, const Exprs &values) {
    Expr a = values[0], b = shifted(a, apply<ShiftLeftOp>(1, turn));
    Expr gap = a.compare(Comparison::Equal, b).select(a.like(0), apply<AbsOp>(a - b));
    return Exprs{apply<MaximumOp>(a, b) + apply<Log1pOp>(apply<ExpOp>(-gap))};
  });
  return sums[0].reshape(x.shape());
}

} // namespace dtf::import
