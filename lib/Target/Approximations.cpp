// The coefficients are weighted minimax fits over the ranges that the comments give, unless they
// are plainly a Taylor series.

#include "Approximations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using enum arith::CmpFPredicate;
using std::numbers::ln2, std::numbers::log2e, std::numbers::pi;

namespace dtf {
namespace {

class Approximator {
public:
  explicit Approximator(ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// Results too small to be normal are 0, as they are in TensorFlow.
  Value exp(Value x) {
    x = clamp(x, -87.5, 89);
    // The offset leaves the exponent of 2^(n - 1) in the low bits, and the series is doubled to
    // match. With n rounded up, that power is 0 or infinite just where the result is.
    auto [n, bits] = roundProduct(fma(x, real(x, log2e), real(x, 0.5)), 1, 126);
    Value rest = fma(n, real(x, 2.12194440e-4), fma(n, real(x, -0.693359375), x));
    // For -ln(2) <= rest <= 0.
    Value series = polynomial(
        rest, {2, 2, 0.9999964833, 0.3332834244, 0.08307353407, 0.01602706499, 0.002008259995});
    return mul(series, powerOfTwo(bits, x));
  }

  Value expm1(Value x) {
    // For |x| <= 0.5.
    Value series = polynomial(x, {1, 0.500000039, 0.16666664, 0.0416653586, 0.00833357903,
                                  0.00139961764, 0.000198498098});
    return select(test(OLT, abs(x), 0.5), mul(x, series), add(exp(x), real(x, -1)));
  }

  /// The quotient makes up for what rounding 1 + x lost.
  Value log1p(Value x) {
    Value sum = add(x, real(x, 1));
    Value corrected = mul(make<math::LogOp>(sum), make<arith::DivFOp>(x, add(sum, real(x, -1))));
    return select(make<arith::OrIOp>(test(OEQ, sum, 1), test(OEQ, sum, HUGE_VAL)), x, corrected);
  }

  Value tanh(Value x) {
    // From here on the quotient stays as it is, so the product grows beyond 1.
    constexpr double limit = 9.1 * 9.1;
    Value square = mul(x, x);
    square = select(test(OGT, square, limit), real(x, limit), square);
    Value above = polynomial(square, {1, 0.133774945, 0.00349128422, 2.05339929e-5, 1.32427273e-8});
    Value below = polynomial(square, {1, 0.467108148, 0.0258608905, 3.27841095e-4, 7.73240862e-7});
    return clamp(make<arith::DivFOp>(mul(x, above), below), -1, 1);
  }

  Value erf(Value x) {
    // Beyond this, the function is 1 to the last place.
    constexpr double limit = 3.95;
    Value square = mul(x, x);
    Value above = polynomial(square, {1.12837914, 0.191550067, 0.0528754185, 0.00380815227,
                                      0.000284687731, 2.02591276e-06});
    Value below =
        polynomial(square, {1, 0.503089502, 0.114559527, 0.015055071, 0.0011707239, 3.783185e-05});
    return clamp(
        select(test(OGT, square, limit * limit), x, make<arith::DivFOp>(mul(x, above), below)), -1,
        1);
  }

  /// What is left after dividing by exp(-x^2) is smooth in 1 / (1 + |x| / 2).
  Value erfc(Value x) {
    Value size = clamp(abs(x), 0, 10);
    Value t = make<arith::DivFOp>(real(x, 2), add(size, real(x, 2)));
    // For |x| <= 9.3, beyond which the result is 0.
    Value series = polynomial(fma(t, real(x, 2), real(x, -1)),
                              {0.51079137, 0.343580494, 0.139734869, 0.018217414, -0.0107421349,
                               -0.00321753407, 0.00148973012, 0.000375430157, -0.000229680238});
    // The exponential would magnify the square's rounding. That of the upper 12 bits is exact.
    Value bits = make<arith::BitcastOp>(like(x, builder.getI32Type()), size);
    Value upper =
        make<arith::BitcastOp>(x.getType(), make<arith::AndIOp>(bits, integer(bits, -4096)));
    Value rest = mul(make<arith::SubFOp>(upper, size), add(upper, size));
    Value tail = mul(mul(mul(t, series), polynomial(rest, {1, 1, 1. / 2, 1. / 6, 1. / 24})),
                     exp(make<arith::NegFOp>(mul(upper, upper))));
    return select(test(OLT, x, 0), make<arith::SubFOp>(real(x, 2), tail), tail);
  }

  /// The sine of `x` plus so many quarter turns.
  Approximation sin(Value x, int quarters) {
    Value wide = convert(x, builder.getF64Type());
    auto [turns, wideBits] = roundProduct(wide, 2 / pi, quarters);
    // The first part of pi / 2 has so few digits that its product is exact.
    Value rest = fma(turns, real(wide, -6.07710050650619224932e-11),
                     fma(turns, real(wide, -1.57079632673412561417), wide));
    rest = convert(rest, builder.getF32Type());
    Value square = mul(rest, rest);
    // For |rest| <= pi / 4.
    Value sine = mul(rest, polynomial(square, {1, -0.166666546, 0.00833215716, -0.000195147843}));
    Value cosine =
        polynomial(square, {1, -0.499999997, 0.0416666201, -0.00138866748, 2.43829196e-05});
    Value bits = make<arith::TruncIOp>(like(x, builder.getI32Type()), wideBits);
    auto hasBit = [&](int bit) {
      return make<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                 make<arith::AndIOp>(bits, integer(bits, bit)), integer(bits, 0));
    };
    Value unsignedValue = select(hasBit(1), cosine, sine);
    return {select(hasBit(2), make<arith::NegFOp>(unsignedValue), unsignedValue),
            test(OGT, abs(x), 1e6)};
  }

  /// In f64, which has the digits that a large exponent needs of the logarithm.
  Approximation pow(Value x, Value y) {
    Value exponent =
        mul(convert(y, builder.getF64Type()), log2(convert(abs(x), builder.getF64Type())));
    exponent = clamp(exponent, -200, 200);
    auto [n, bits] = roundProduct(exponent, 1, 1023);
    Value rest = mul(make<arith::SubFOp>(exponent, n), real(n, ln2));
    Value series = polynomial(
        rest, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320});
    Value size = convert(mul(series, powerOfTwo(bits, n)), builder.getF32Type());
    size = select(test(OEQ, x, 0), abs(x), size);
    auto isWhole = [&](Value number) {
      return make<arith::CmpFOp>(OEQ, make<math::FloorOp>(number), number);
    };
    Value isNegative = test(OLT, x, 0);
    Value isOdd =
        make<arith::CmpIOp>(arith::CmpIPredicate::ne, isWhole(y), isWhole(mul(y, real(y, 0.5))));
    Value value = select(isOdd, make<math::CopySignOp>(size, x), size);
    value = select(isNegative, select(isWhole(y), value, real(x, NAN)), value);
    Value isInfinite = make<arith::OrIOp>(test(UGE, abs(x), HUGE_VAL), test(UGE, abs(y), HUGE_VAL));
    return {value,
            make<arith::OrIOp>(isInfinite, make<arith::AndIOp>(test(OEQ, x, 0), test(OLE, y, 0)))};
  }

  /// Squares and multiplies for each bit, without a branch that would stop vectors.
  Value integerPower(Value x, Value y) {
    Value product = integer(x, 1);
    for (unsigned bit = 0; bit < getElementTypeOrSelf(x).getIntOrFloatBitWidth(); ++bit) {
      Value one = integer(y, 1);
      Value isSet = make<arith::CmpIOp>(arith::CmpIPredicate::eq, make<arith::AndIOp>(y, one), one);
      product = select(isSet, make<arith::MulIOp>(product, x), product);
      x = make<arith::MulIOp>(x, x);
      y = make<arith::ShRUIOp>(y, one);
    }
    return product;
  }

private:
  /// Of a normal f64.
  Value log2(Value x) {
    Value bits = make<arith::BitcastOp>(like(x, builder.getI64Type()), x);
    // The mantissa is taken from sqrt(1/2) to sqrt(2).
    Value shifted = make<arith::AddIOp>(
        bits, integer(bits, std::bit_cast<int64_t>(1.0) - std::bit_cast<int64_t>(std::sqrt(0.5))));
    Value biased = make<arith::ShRUIOp>(shifted, integer(bits, 52));
    Value mantissa = make<arith::BitcastOp>(
        x.getType(), make<arith::SubIOp>(
                         bits, make<arith::ShLIOp>(make<arith::SubIOp>(biased, integer(bits, 1023)),
                                                   integer(bits, 52))));
    Value exponent = add(
        make<arith::BitcastOp>(
            x.getType(), make<arith::OrIOp>(biased, integer(bits, std::bit_cast<int64_t>(0x1p52)))),
        real(x, -0x1p52 - 1023));
    Value ratio = make<arith::DivFOp>(add(mantissa, real(x, -1)), add(mantissa, real(x, 1)));
    Value series =
        polynomial(mul(ratio, ratio), {1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13});
    return fma(mul(ratio, real(x, 2 * log2e)), series, exponent);
  }

  /// The integer nearest to `x * factor`, and bits whose low ones hold that plus `offset`. Adding a
  /// large number pushes the fraction out of the mantissa.
  std::pair<Value, Value> roundProduct(Value x, double factor, int offset) {
    auto type = cast<FloatType>(getElementTypeOrSelf(x));
    double large = std::ldexp(1.5, static_cast<int>(type.getFPMantissaWidth()) - 1) + offset;
    Value sum = fma(x, real(x, factor), real(x, large));
    return {add(sum, real(x, -large)),
            make<arith::BitcastOp>(like(x, builder.getIntegerType(type.getWidth())), sum)};
  }

  /// The float like `model` whose exponent field is the low bits.
  Value powerOfTwo(Value bits, Value model) {
    unsigned digits = cast<FloatType>(getElementTypeOrSelf(model)).getFPMantissaWidth();
    return make<arith::BitcastOp>(model.getType(),
                                  make<arith::ShLIOp>(bits, integer(bits, digits - 1)));
  }

  /// The lowest power comes first.
  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = real(x, coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = fma(sum, x, real(x, coefficient));
    return sum;
  }

  /// A NaN stays.
  Value clamp(Value x, double low, double high) {
    x = select(test(OLT, x, low), real(x, low), x);
    return select(test(OGT, x, high), real(x, high), x);
  }

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return Op::create(builder, arguments...);
  }
  Value add(Value x, Value y) { return make<arith::AddFOp>(x, y); }
  Value mul(Value x, Value y) { return make<arith::MulFOp>(x, y); }
  Value fma(Value x, Value y, Value z) { return make<math::FmaOp>(x, y, z); }
  Value abs(Value x) { return make<math::AbsFOp>(x); }
  Value select(Value condition, Value x, Value y) { return make<arith::SelectOp>(condition, x, y); }
  Value test(arith::CmpFPredicate predicate, Value x, double y) {
    return make<arith::CmpFOp>(predicate, x, real(x, y));
  }
  Value convert(Value x, Type element) {
    return element.isF64() ? make<arith::ExtFOp>(like(x, element), x)
                           : make<arith::TruncFOp>(like(x, element), x);
  }

  static Type like(Value model, Type element) {
    auto vector = dyn_cast<VectorType>(model.getType());
    return vector ? vector.clone(element) : element;
  }
  Value constant(Value model, TypedAttr element) {
    auto vector = dyn_cast<VectorType>(model.getType());
    return make<arith::ConstantOp>(
        vector ? TypedAttr(DenseElementsAttr::get(vector, Attribute(element))) : element);
  }
  Value real(Value model, double value) {
    return constant(model, builder.getFloatAttr(getElementTypeOrSelf(model), value));
  }
  Value integer(Value model, int64_t value) {
    return constant(model, builder.getIntegerAttr(getElementTypeOrSelf(model), value));
  }

  ImplicitLocOpBuilder &builder;
};

} // namespace

Approximation approximate(ImplicitLocOpBuilder &builder, Operation *op) {
  if (auto power = dyn_cast<math::IPowIOp>(op))
    return {Approximator(builder).integerPower(power.getLhs(), power.getRhs())};
  if (op->getNumOperands() == 0 || !getElementTypeOrSelf(op->getOperand(0)).isF32())
    return {};
  Approximator formulas(builder);
  Value x = op->getOperand(0);
  return llvm::TypeSwitch<Operation *, Approximation>(op)
      .Case([&](math::ExpOp) { return Approximation{formulas.exp(x)}; })
      .Case([&](math::ExpM1Op) { return Approximation{formulas.expm1(x)}; })
      .Case([&](math::Log1pOp) { return Approximation{formulas.log1p(x)}; })
      .Case([&](math::TanhOp) { return Approximation{formulas.tanh(x)}; })
      .Case([&](math::ErfOp) { return Approximation{formulas.erf(x)}; })
      .Case([&](math::ErfcOp) { return Approximation{formulas.erfc(x)}; })
      .Case([&](math::SinOp) { return formulas.sin(x, 0); })
      .Case([&](math::CosOp) { return formulas.sin(x, 1); })
      .Case([&](math::PowFOp power) { return formulas.pow(x, power.getRhs()); })
      .Default([](Operation *) { return Approximation(); });
}

} // namespace dtf
