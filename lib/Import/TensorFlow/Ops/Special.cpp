// Special functions. Their formulas are in f64, so that f32 results are right to the last bit or
// so.

#include "../../Common/SpecialFunctions.h"
#include "../Converter.h"
#include "Repeat.h"

#include <numbers>

using namespace mlir;

namespace dtf::import::tensorflow {

static Expr ln(Expr x) { return apply<LogOp>(x); }
static Expr isBelow(Expr x, double limit) { return x.compare(Comparison::Less, limit); }
static Expr isExactly(Expr x, double value) { return x.compare(Comparison::Equal, value); }
static Expr isPole(Expr x) {
  return apply<AndOp>(x.compare(Comparison::LessEqual, 0),
                      x.compare(Comparison::Equal, apply<FloorOp>(x)));
}

/// The highest power comes last.
static Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.like(coefficients.back());
  for (double each : llvm::reverse(coefficients.drop_back()))
    sum = (sum * x) + each;
  return sum;
}

/// The Bernoulli numbers B2, B4 and so on.
static constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6};
/// From here on, the asymptotic series with those are exact in f64.
static constexpr int kShift = 10;

/// The sum of B(2k) / divisor(2k) / x^(2k - 2).
static Expr bernoulliSeries(Expr x, function_ref<double(int)> divisor) {
  SmallVector<double> coefficients;
  for (auto [index, number] : llvm::enumerate(kBernoulli))
    coefficients.push_back(number / divisor(2 * static_cast<int>(index + 1)));
  return polynomial(1 / (x * x), coefficients);
}

/// Stirling's series, after a shift to where it holds. Below 0, by reflection.
static Expr logGamma(Expr x) {
  Expr isReflected = isBelow(x, 0);
  Expr z = isReflected.select(1 - x, x);
  Expr rising = z;
  for (int i = 1; i < kShift; ++i)
    rising = rising * (z + i);
  Expr isSmall = isBelow(z, kShift);
  Expr w = isSmall.select(z + kShift, z);
  Expr value = ((w - 0.5) * (ln(w) - 1)) + (0.5 * (std::log(2 * std::numbers::pi) - 1)) +
               (bernoulliSeries(w, [](int n) { return n * (n - 1); }) / w) -
               zeroUnless(isSmall, ln(rising));
  value = apply<OrOp>(isExactly(z, 1), isExactly(z, 2)).select(x.like(0), value);
  Expr sine = apply<AbsOp>(apply<SinOp>(std::numbers::pi * (x - apply<RoundOp>(x))));
  return isPole(x).select(x.like(HUGE_VAL),
                          isReflected.select(ln(std::numbers::pi / sine) - value, value));
}

static Expr digamma(Expr x) {
  Expr isReflected = isBelow(x, 0);
  Expr z = isReflected.select(1 - x, x);
  Expr w = z + kShift;
  Expr value = ln(w) - (0.5 / w) - (bernoulliSeries(w, [](int n) { return n; }) / (w * w));
  for (int i = 0; i < kShift; ++i)
    value = value - (1 / (z + i));
  Expr turn = std::numbers::pi / apply<TanOp>(std::numbers::pi * (x - apply<RoundOp>(x)));
  return apply<AndOp>(isPole(x), isReflected)
      .select(x.like(NAN), value - zeroUnless(isReflected, turn));
}

/// Hurwitz's, by the formula of Euler and Maclaurin. It is NaN unless `q` is positive.
static Expr zeta(Expr s, Expr q) {
  constexpr int numTerms = 16;
  Expr w = q + numTerms;
  Expr power = apply<PowOp>(w, -s);
  Expr sum = power * ((w / (s - 1)) + 0.5);
  Expr factor = power * s / w / 2;
  for (auto [index, number] : llvm::enumerate(kBernoulli)) {
    auto n = static_cast<double>(2 * (index + 1));
    sum = sum + (factor * number);
    factor = factor * (s + (n - 1)) * (s + n) / (w * w * ((n + 1) * (n + 2)));
  }
  for (int i = numTerms - 1; i >= 0; --i)
    sum = sum + apply<PowOp>(q + i, -s);
  Expr isDefined =
      apply<AndOp>(s.compare(Comparison::GreaterEqual, 1), q.compare(Comparison::Greater, 0));
  return isDefined.select(sum, s.like(NAN));
}

static Expr polygamma(Expr n, Expr x) {
  Expr sign = (2 * apply<FloorModOp>(n, 2)) - 1;
  Expr higher = sign * apply<ExpOp>(logGamma(n + 1)) * zeta(n + 1, x);
  return isExactly(n, 0).select(digamma(x), isPole(-n).select(higher, n.like(NAN)));
}

/// The x from 0 on whose erfc is `tail`: formula 26.2.23 of Abramowitz and Stegun, and then
/// Halley's method.
static Expr inverseErfc(Expr tail) {
  Expr t = apply<SqrtOp>(-2 * ln(tail / 2));
  Expr x = (t - (polynomial(t, {2.515517, 0.802853, 0.010328}) /
                 polynomial(t, {1, 1.432788, 0.189269, 0.001308}))) /
           std::numbers::sqrt2;
  for (int round = 0; round < 2; ++round) {
    Expr step = (apply<ErfcOp>(x) - tail) / (2 * std::numbers::inv_sqrtpi * apply<ExpOp>(-x * x));
    x = x + (step / (1 - (x * step)));
  }
  return isExactly(tail, 0).select(x.like(HUGE_VAL), x);
}

/// `tail` is 1 - |y|, which the caller may know more exactly.
static Expr inverseErf(Expr y, Expr tail) {
  Expr a = apply<AbsOp>(y);
  Expr linear = a / (2 * std::numbers::inv_sqrtpi);
  Expr series = linear * polynomial(linear * linear, {1, 1.0 / 3, 7.0 / 30, 127.0 / 630});
  return withSignOf(y, isBelow(a, 0.01).select(series, inverseErfc(tail)));
}

static Expr inDouble(NodeContext &node, size_t index) {
  Expr x = node.input(index);
  if (!isa<FloatType>(x.element()))
    node.builder.fail("expected floats, but got ", x.element());
  return x.to(node.builder.getF64Type());
}

static void convertCumulativeLogSum(NodeContext &node) {
  Expr x = inDouble(node, 0);
  auto loop = [&](Expr count, const Exprs &values, Turn turn) {
    return repeat(node, count, values, turn);
  };
  node.output(runningLogSum(x, node.axis(node.constant(1), x.rank()), node.flag("exclusive"),
                            node.flag("reverse"), loop)
                  .to(node.input(0).element()));
}

void addSpecialOps(ConverterTable &table) {
  auto add = [&](StringRef op, Expr (*formula)(Expr)) {
    table.add(op, [formula](NodeContext &node) {
      node.output(formula(inDouble(node, 0)).to(node.input(0).element()));
    });
  };
  add("Asinh", inverseSinh);
  add("Acosh", inverseCosh);
  add("Atanh", inverseTanh);
  add("Lgamma", logGamma);
  add("Digamma", digamma);
  add("Erfinv", [](Expr y) { return inverseErf(y, 1 - apply<AbsOp>(y)); });
  add("Ndtri", [](Expr p) {
    return std::numbers::sqrt2 * inverseErf((2 * p) - 1, 2 * apply<MinimumOp>(p, 1 - p));
  });
  table.add("Zeta Polygamma", [](NodeContext &node) {
    Expr first = inDouble(node, 0), second = inDouble(node, 1);
    node.output((node.node.op() == "Zeta" ? zeta(first, second) : polygamma(first, second))
                    .to(node.input(0).element()));
  });
  table.add("CumulativeLogsumexp", convertCumulativeLogSum);
}

} // namespace dtf::import::tensorflow
