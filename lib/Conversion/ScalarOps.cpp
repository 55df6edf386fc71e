#include "ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace dtf {

static Value constant(ImplicitLocOpBuilder &builder, Type type, int64_t value) {
  TypedAttr number = isa<FloatType>(type)
                         ? TypedAttr(builder.getFloatAttr(type, static_cast<double>(value)))
                         : builder.getIntegerAttr(
                               type, APInt(64, value, true).trunc(type.getIntOrFloatBitWidth()));
  return arith::ConstantOp::create(builder, number);
}

Value toStored(ImplicitLocOpBuilder &builder, Value value) {
  return value.getType().isInteger(1) ? arith::ExtUIOp::create(builder, builder.getI8Type(), value)
                                      : value;
}

Value fromStored(ImplicitLocOpBuilder &builder, Value value, Type element) {
  return element.isInteger(1) ? emitCast(builder, value, value.getType(), element) : value;
}

static bool isUnsigned(Type element) { return element.isUnsignedInteger() || element.isInteger(1); }

static bool isHalf(Type element) { return isa<Float16Type, BFloat16Type>(element); }

/// LLVM leaves the result undefined for a float that does not fit, and processors differ. This is
/// what C does on x86, and so TensorFlow: see `dtf.cast`.
static Value emitFloatToInteger(ImplicitLocOpBuilder &builder, Value value, Type to) {
  unsigned width = to.getIntOrFloatBitWidth();
  Type word = builder.getIntegerType(width < 32 || to.isSignlessInteger(32) ? 32 : 64);
  int bits = static_cast<int>(word.getIntOrFloatBitWidth());
  auto test = [&](arith::CmpFPredicate predicate, Value x, int exponent) -> Value {
    Value bound = arith::ConstantOp::create(
        builder, builder.getFloatAttr(value.getType(), std::ldexp(1, exponent)));
    return arith::CmpFOp::create(builder, predicate, x, bound);
  };
  Value fits = test(arith::CmpFPredicate::OLT, math::AbsFOp::create(builder, value), bits - 1);
  Value result =
      arith::SelectOp::create(builder, fits, arith::FPToSIOp::create(builder, word, value),
                              constant(builder, word, llvm::minIntN(bits)));
  if (!to.isUnsignedInteger(64))
    return emitCast(builder, result, word, to);
  Value isInUpperHalf = arith::AndIOp::create(builder, test(arith::CmpFPredicate::OGE, value, 63),
                                              test(arith::CmpFPredicate::OLT, value, 64));
  return arith::SelectOp::create(builder, isInUpperHalf,
                                 arith::FPToUIOp::create(builder, word, value), result);
}

Value emitCast(ImplicitLocOpBuilder &builder, Value value, Type from, Type to) {
  Type type = computedType(to);
  if (value.getType() == type)
    return value;
  // 16-bit floats convert through f32, as they compute in it.
  if (Type single = builder.getF32Type();
      (isHalf(from) || isHalf(to)) && from != single && to != single)
    return emitCast(builder, emitCast(builder, value, from, single), single, to);
  bool grows = type.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  if (isa<FloatType>(from)) {
    if (to.isInteger(1))
      return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, value,
                                   constant(builder, from, 0));
    if (isa<FloatType>(to))
      return grows ? Value(arith::ExtFOp::create(builder, type, value))
                   : arith::TruncFOp::create(builder, type, value);
    return emitFloatToInteger(builder, value, to);
  }
  if (to.isInteger(1))
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value,
                                 constant(builder, value.getType(), 0));
  if (isa<FloatType>(to))
    return isUnsigned(from) ? Value(arith::UIToFPOp::create(builder, type, value))
                            : arith::SIToFPOp::create(builder, type, value);
  if (!grows)
    return arith::TruncIOp::create(builder, type, value);
  return isUnsigned(from) ? Value(arith::ExtUIOp::create(builder, type, value))
                          : arith::ExtSIOp::create(builder, type, value);
}

namespace {

/// Writes ops on one or two operands of one type.
class Formulas {
protected:
  Formulas(ImplicitLocOpBuilder &builder, ValueRange operands)
      : builder(builder), x(operands.front()), y(operands.back()) {}

  template <typename Op, typename... Operands>
  Value make(Operands... operands) {
    return Op::create(builder, operands...);
  }
  Value number(int64_t value) { return constant(builder, x.getType(), value); }
  Value choose(Value condition, Value ifTrue, Value ifFalse) {
    return make<arith::SelectOp>(condition, ifTrue, ifFalse);
  }

  /// A case in which the op `From` is just the op `To`.
  template <typename From, typename To>
  auto unary() {
    return [this](From) { return make<To>(x); };
  }
  template <typename From, typename To>
  auto binary() {
    return [this](From) { return make<To>(x, y); };
  }

  ImplicitLocOpBuilder &builder;
  Value x, y;
};

class FloatFormulas : Formulas {
public:
  FloatFormulas(ImplicitLocOpBuilder &builder, ValueRange operands) : Formulas(builder, operands) {}

  Value emit(Operation *op) {
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case(unary<NegOp, arith::NegFOp>())
        .Case(unary<AbsOp, math::AbsFOp>())
        .Case(unary<FloorOp, math::FloorOp>())
        .Case(unary<CeilOp, math::CeilOp>())
        .Case(unary<RoundOp, math::RoundEvenOp>())
        .Case(unary<SqrtOp, math::SqrtOp>())
        .Case(unary<ExpOp, math::ExpOp>())
        .Case(unary<Expm1Op, math::ExpM1Op>())
        .Case(unary<LogOp, math::LogOp>())
        .Case(unary<Log1pOp, math::Log1pOp>())
        .Case(unary<SinOp, math::SinOp>())
        .Case(unary<CosOp, math::CosOp>())
        .Case(unary<TanOp, math::TanOp>())
        .Case(unary<AsinOp, math::AsinOp>())
        .Case(unary<AcosOp, math::AcosOp>())
        .Case(unary<AtanOp, math::AtanOp>())
        .Case(unary<SinhOp, math::SinhOp>())
        .Case(unary<CoshOp, math::CoshOp>())
        .Case(unary<TanhOp, math::TanhOp>())
        .Case(unary<ErfOp, math::ErfOp>())
        .Case(unary<ErfcOp, math::ErfcOp>())
        .Case(binary<AddOp, arith::AddFOp>())
        .Case(binary<SubOp, arith::SubFOp>())
        .Case(binary<MulOp, arith::MulFOp>())
        .Case(binary<DivOp, arith::DivFOp>())
        .Case(binary<RemOp, arith::RemFOp>())
        .Case(binary<PowOp, math::PowFOp>())
        .Case(binary<Atan2Op, math::Atan2Op>())
        .Case(binary<MaximumOp, arith::MaximumFOp>())
        .Case(binary<MinimumOp, arith::MinimumFOp>())
        .Case([&](SignOp) {
          return choose(test(Comparison::Greater, x, number(0)), number(1),
                        choose(test(Comparison::Less, x, number(0)), number(-1), x));
        })
        .Case([&](SigmoidOp) {
          Value one = number(1);
          return make<arith::DivFOp>(
              one, make<arith::AddFOp>(one, make<math::ExpOp>(make<arith::NegFOp>(x))));
        })
        .Case([&](FloorDivOp) { return make<math::FloorOp>(make<arith::DivFOp>(x, y)); })
        .Case([&](FloorModOp) { return floorMod(); })
        .Case([&](CompareOp compare) { return test(compare.getComparison(), x, y); })
        .DefaultUnreachable("not an elementwise op on floats");
  }

private:
  Value test(Comparison comparison, Value left, Value right) {
    using enum arith::CmpFPredicate;
    return make<arith::CmpFOp>(
        std::array{OEQ, UNE, OLT, OLE, OGT, OGE}[static_cast<size_t>(comparison)], left, right);
  }

  Value floorMod() {
    Value zero = number(0);
    Value remainder = make<arith::RemFOp>(x, y);
    Value isNegative = test(Comparison::Less, remainder, zero);
    Value signsDiffer = make<arith::XOrIOp>(isNegative, test(Comparison::Less, y, zero));
    Value wraps = make<arith::AndIOp>(signsDiffer, test(Comparison::NotEqual, remainder, zero));
    return choose(wraps, make<arith::AddFOp>(remainder, y), remainder);
  }
};

class IntegerFormulas : Formulas {
public:
  IntegerFormulas(ImplicitLocOpBuilder &builder, ValueRange operands, bool isSigned)
      : Formulas(builder, operands), isSigned(isSigned) {}

  Value emit(Operation *op) {
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case(binary<AddOp, arith::AddIOp>())
        .Case(binary<SubOp, arith::SubIOp>())
        .Case(binary<MulOp, arith::MulIOp>())
        .Case(binary<AndOp, arith::AndIOp>())
        .Case(binary<OrOp, arith::OrIOp>())
        .Case(binary<XorOp, arith::XOrIOp>())
        .Case([&](NegOp) { return negated(); })
        .Case([&](AbsOp) { return isSigned ? make<math::AbsIOp>(x) : x; })
        .Case([&](NotOp) { return make<arith::XOrIOp>(x, number(-1)); })
        .Case([&](SignOp) {
          Value atMostOne = bySign<arith::MinSIOp, arith::MinUIOp>(x, number(1));
          return isSigned ? make<arith::MaxSIOp>(atMostOne, number(-1)) : atMostOne;
        })
        .Case([&](MaximumOp) { return bySign<arith::MaxSIOp, arith::MaxUIOp>(x, y); })
        .Case([&](MinimumOp) { return bySign<arith::MinSIOp, arith::MinUIOp>(x, y); })
        .Case<DivOp, RemOp, FloorDivOp, FloorModOp>([&](Operation *) { return divide(op); })
        .Case(binary<PowOp, math::IPowIOp>())
        .Case([&](ShiftLeftOp) { return make<arith::ShLIOp>(x, shiftCount()); })
        .Case([&](ShiftRightOp) { return bySign<arith::ShRSIOp, arith::ShRUIOp>(x, shiftCount()); })
        .Case([&](CompareOp compare) { return test(compare.getComparison(), x, y); })
        .DefaultUnreachable("not an elementwise op on integers");
  }

private:
  template <typename Signed, typename Unsigned>
  Value bySign(Value left, Value right) {
    return isSigned ? make<Signed>(left, right) : make<Unsigned>(left, right);
  }

  Value test(Comparison comparison, Value left, Value right) {
    using enum arith::CmpIPredicate;
    auto predicates =
        isSigned ? std::array{eq, ne, slt, sle, sgt, sge} : std::array{eq, ne, ult, ule, ugt, uge};
    return make<arith::CmpIOp>(predicates[static_cast<size_t>(comparison)], left, right);
  }

  Value negated() { return make<arith::SubIOp>(number(0), x); }

  Value shiftCount() {
    Value count = isSigned ? make<arith::MaxSIOp>(y, number(0)) : y;
    return make<arith::MinUIOp>(count, number(x.getType().getIntOrFloatBitWidth() - 1));
  }

  /// The processor traps on the least integer over -1, and on a divisor of 0. That fails the step,
  /// but still gets here in the unused lanes of a vector, and in the last turn of a loop.
  Value divide(Operation *op) {
    Value zero = number(0);
    Value negates = isSigned ? test(Comparison::Equal, y, number(-1))
                             : constant(builder, builder.getI1Type(), 0);
    Value divisor =
        choose(make<arith::OrIOp>(negates, test(Comparison::Equal, y, zero)), number(1), y);
    Value quotient = choose(negates, negated(), bySign<arith::DivSIOp, arith::DivUIOp>(x, divisor));
    Value remainder = bySign<arith::RemSIOp, arith::RemUIOp>(x, divisor);
    if (!isSigned || isa<DivOp, RemOp>(op))
      return isa<DivOp, FloorDivOp>(op) ? quotient : remainder;
    Value signsDiffer = test(Comparison::Less, make<arith::XOrIOp>(remainder, y), zero);
    Value wraps = make<arith::AndIOp>(signsDiffer, test(Comparison::NotEqual, remainder, zero));
    return isa<FloorDivOp>(op) ? choose(wraps, make<arith::SubIOp>(quotient, number(1)), quotient)
                               : choose(wraps, make<arith::AddIOp>(remainder, y), remainder);
  }

  bool isSigned;
};

} // namespace

/// The folders of `arith` would keep a subnormal constant, which the processor takes for 0.
static Value flushedIfKnown(ImplicitLocOpBuilder &builder, Value x) {
  APFloat known(0.0);
  if (!matchPattern(x, m_ConstantFloat(&known)) || !known.isDenormal())
    return x;
  return arith::ConstantOp::create(builder, builder.getFloatAttr(x.getType(), flushed(known)));
}

Value emitScalarOp(ImplicitLocOpBuilder &builder, Operation *op, ValueRange operands) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (auto splat = dyn_cast<ConstantOp>(op)) {
    auto value = cast<DenseElementsAttr>(splat.getValue()).getSplatValue<TypedAttr>();
    if (auto integer = dyn_cast<IntegerAttr>(value))
      value = builder.getIntegerAttr(computedType(result), integer.getValue());
    return arith::ConstantOp::create(builder, value);
  }
  Type element = getElementTypeOrSelf(op->getOperand(0));
  if (isa<SelectOp>(op))
    return arith::SelectOp::create(builder, operands[0], operands[1], operands[2]);
  if (isa<BitcastOp>(op))
    return arith::BitcastOp::create(builder, computedType(result), operands[0]);
  if (isa<CastOp>(op))
    return emitCast(builder,
                    result.isInteger(1) ? flushedIfKnown(builder, operands[0]) : operands[0],
                    element, result);
  if (isa<IntegerType>(element))
    return IntegerFormulas(builder, operands, !isUnsigned(element)).emit(op);
  Type wide = isHalf(element) ? builder.getF32Type() : element;
  auto widened = llvm::map_to_vector(operands, [&](Value x) {
    return emitCast(builder, flushedIfKnown(builder, x), element, wide);
  });
  Value value = FloatFormulas(builder, widened).emit(op);
  return emitCast(builder, value, value.getType(), result);
}

static arith::AtomicRMWKind kindOf(ReduceOp op) {
  using enum arith::AtomicRMWKind;
  Type element = op.getType().getElementType();
  auto kinds = isa<FloatType>(element) ? std::array{addf, mulf, maximumf, minimumf}
               : isUnsigned(element)   ? std::array{addi, muli, maxu, minu}
                                       : std::array{addi, muli, maxs, mins};
  return kinds[static_cast<size_t>(op.getReduction())];
}

Value emitCombiner(ImplicitLocOpBuilder &builder, ReduceOp op, Value total, Value element) {
  return arith::getReductionOp(kindOf(op), builder, builder.getLoc(), total, element);
}

Value emitNeutral(ImplicitLocOpBuilder &builder, ReduceOp op) {
  Type element = op.getType().getElementType();
  if (element.isInteger(1))
    return constant(builder, storedType(element), op.getReduction() == Reduction::Min ? 1 : 0);
  return arith::getIdentityValue(kindOf(op), storedType(element), builder, builder.getLoc());
}

} // namespace dtf
