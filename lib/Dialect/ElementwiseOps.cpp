#include "OpHelpers.h"

#include "mlir/Dialect/Traits.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using llvm::APSInt;

namespace dtf {

LogicalResult inferBroadcast(OptionalLocation location, ValueRange operands, Type element,
                             SmallVectorImpl<Type> &types) {
  SmallVector<int64_t> shape;
  for (Value operand : operands) {
    SmallVector<int64_t> joined;
    if (!OpTrait::util::getBroadcastedShape(shape, typeOf(operand).getShape(), joined))
      return emitOptionalError(location, "cannot broadcast ", typeOf(operand).clone(shape),
                               " against ", operand.getType());
    shape = joined;
  }
  types.push_back(RankedTensorType::get(shape, element));
  return success();
}

static APSInt integerIn(DenseElementsAttr splat) {
  Type element = splat.getElementType();
  return APSInt(splat.getSplatValue<APInt>(), element.isUnsignedInteger() || element.isInteger(1));
}

static bool compare(Comparison comparison, const APSInt &x, const APSInt &y) {
  std::array outcomes{x == y, x != y, x<y, x <= y, x> y, x >= y};
  return outcomes[static_cast<size_t>(comparison)];
}

/// This is the arithmetic of shapes and axes, which the importer needs to know before the run.
static std::optional<APInt> foldIntegers(Operation *op, const APSInt &x, const APSInt &y) {
  if (isa<DivOp, RemOp, FloorDivOp, FloorModOp>(op)) {
    if (y.isZero())
      return std::nullopt;
    APSInt remainder = x % y;
    bool roundsDown = isa<FloorDivOp, FloorModOp>(op) && !remainder.isZero() &&
                      remainder.isNegative() != y.isNegative();
    if (isa<RemOp, FloorModOp>(op))
      return roundsDown ? remainder + y : remainder;
    return APInt(x / y) - (roundsDown ? 1 : 0);
  }
  return llvm::TypeSwitch<Operation *, std::optional<APInt>>(op)
      .Case([&](NegOp) { return -x; })
      .Case([&](AbsOp) { return x.isNegative() ? -x : x; })
      .Case([&](NotOp) { return ~x; })
      .Case([&](AddOp) { return x + y; })
      .Case([&](SubOp) { return x - y; })
      .Case([&](MulOp) { return x * y; })
      .Case([&](MaximumOp) { return std::max(x, y); })
      .Case([&](MinimumOp) { return std::min(x, y); })
      .Case([&](AndOp) { return x & y; })
      .Case([&](OrOp) { return x | y; })
      .Case([&](XorOp) { return x ^ y; })
      .Case([&](CompareOp test) { return APInt(1, compare(test.getComparison(), x, y)); })
      .Default([](Operation *) { return std::nullopt; });
}

APFloat flushed(const APFloat &value) {
  // An f16 is computed in f32, where it is never subnormal.
  return value.isDenormal() && &value.getSemantics() != &APFloat::IEEEhalf()
             ? APFloat::getZero(value.getSemantics(), value.isNegative())
             : value;
}

static APFloat inSemanticsOf(const APFloat &model, APFloat value) {
  bool isRounded = false;
  value.convert(model.getSemantics(), APFloat::rmNearestTiesToEven, &isRounded);
  return value;
}

static std::optional<APFloat> foldFloats(Operation *op, const APFloat &left, const APFloat &right) {
  APFloat x = flushed(left);
  APFloat y = flushed(right);
  return llvm::TypeSwitch<Operation *, std::optional<APFloat>>(op)
      .Case([&](NegOp) { return -left; })
      .Case([&](AddOp) { return flushed(x + y); })
      .Case([&](SubOp) { return flushed(x - y); })
      .Case([&](MulOp) { return flushed(x * y); })
      .Case([&](DivOp) { return flushed(x / y); })
      .Case([&](SqrtOp) { return inSemanticsOf(x, APFloat(std::sqrt(x.convertToDouble()))); })
      .Default([](Operation *) { return std::nullopt; });
}

/// x + 0.0 is not x for x = -0.0, so a float zero is neutral only when it is subtracted.
static OpFoldResult foldNeutral(Operation *op, ArrayRef<Attribute> constants) {
  auto isNeutral = [&](Attribute constant) {
    if (!constant)
      return false;
    if (isa<MulOp, DivOp>(op))
      return matchPattern(constant, m_One()) || matchPattern(constant, m_OneFloat());
    if (isa<FloorDivOp>(op))
      return matchPattern(constant, m_One());
    return isa<AddOp, SubOp>(op) && (matchPattern(constant, m_Zero()) ||
                                     (isa<SubOp>(op) && matchPattern(constant, m_PosZeroFloat())));
  };
  // An open dimension of the other operand might be 1, and grow to the constant's.
  auto keepsShape = [&](Value other) { return other.getType() == op->getResult(0).getType(); };
  if (constants.size() == 2 && isNeutral(constants[1]) && keepsShape(op->getOperand(0)))
    return forward(op, op->getOperand(0));
  if (isa<AddOp, MulOp>(op) && isNeutral(constants[0]) && keepsShape(op->getOperand(1)))
    return forward(op, op->getOperand(1));
  return {};
}

OpFoldResult foldElementwise(Operation *op, ArrayRef<Attribute> constants) {
  RankedTensorType type = typeOf(op->getResult(0));
  if (isa<SelectOp>(op)) {
    std::optional<int64_t> condition = splatIntegerOf(constants[0]);
    if (!condition || !type.hasStaticShape())
      return {};
    return forward(op, op->getOperand(*condition ? 1 : 2));
  }
  auto x = dyn_cast_if_present<SplatElementsAttr>(constants.front());
  auto y = dyn_cast_if_present<SplatElementsAttr>(constants.back());
  if (!x || !y || !type.hasStaticShape())
    return foldNeutral(op, constants);
  if (isa<FloatType>(x.getElementType())) {
    if (auto value = foldFloats(op, x.getSplatValue<APFloat>(), y.getSplatValue<APFloat>()))
      return DenseElementsAttr::get(type, *value);
  } else if (auto value = foldIntegers(op, integerIn(x), integerIn(y))) {
    return DenseElementsAttr::get(type, *value);
  }
  return {};
}

OpFoldResult CastOp::fold(FoldAdaptor adaptor) {
  RankedTensorType type = getType();
  if (getInput().getType() == type)
    return forward(*this, getInput());
  auto splat = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput());
  if (!splat || !isa<IntegerType>(splat.getElementType()) || !type.hasStaticShape())
    return {};
  APSInt value = integerIn(splat);
  if (auto floatType = dyn_cast<FloatType>(type.getElementType())) {
    // At run time, 16-bit floats are rounded by way of f32.
    APFloat converted(floatType.isF64() ? APFloat::IEEEdouble() : APFloat::IEEEsingle());
    converted.convertFromAPInt(value, value.isSigned(), APFloat::rmNearestTiesToEven);
    bool isRounded = false;
    converted.convert(floatType.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isRounded);
    return DenseElementsAttr::get(type, converted);
  }
  unsigned width = type.getElementTypeBitWidth();
  return DenseElementsAttr::get(type, width == 1 ? APInt(1, !value.isZero())
                                                 : APInt(value.extOrTrunc(width)));
}

void SelectOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr, Expr dy) {
    Expr condition = backward.builder(getCondition());
    return zeroUnless(index == 1 ? condition : apply<NotOp>(condition), dy).sumTo(x.shape());
  });
}

std::optional<OperandCheck> checkOfDivisor(RankedTensorType type) {
  if (!type.getElementType().isInteger())
    return std::nullopt;
  return OperandCheck{Comparison::NotEqual, "integer division by zero"};
}

/// The quotient of 16-bit floats is rounded to their type first, so that 1 over 0.1 is 10.
Value FloorDivOp::decompose(ExprBuilder &builder) {
  if (!isa<Float16Type, BFloat16Type>(getType().getElementType()))
    return {};
  return apply<FloorOp>(builder(getLhs()) / builder(getRhs()));
}

void PowOp::differentiate(Backward &backward) {
  backward.propagate(*this, [&](unsigned index, Expr x, Expr y, Expr dy) {
    Expr a = backward.builder(getLhs());
    Expr b = backward.builder(getRhs());
    Expr gradient =
        index == 0 ? dy * zeroUnless(b.compare(Comparison::NotEqual, 0), b * apply<PowOp>(a, b - 1))
                   : dy * y * zeroUnless(a.compare(Comparison::Greater, 0), apply<LogOp>(a));
    return gradient.sumTo(x.shape());
  });
}

std::optional<OperandCheck> PowOp::getOperandCheck() {
  if (!getType().getElementType().isSignlessInteger())
    return std::nullopt;
  return OperandCheck{Comparison::GreaterEqual,
                      "integers to negative integer powers are not allowed", /*showsOperand=*/true};
}

/// A small whole exponent is a few multiplications.
Value PowOp::decompose(ExprBuilder &builder) {
  APFloat exponent(0.0);
  if (typeOf(getRhs()).getRank() > 0 || !matchPattern(getRhs(), m_ConstantFloat(&exponent)))
    return {};
  double count = exponent.convertToDouble();
  if (count != 2 && count != 3 && count != 4)
    return {};
  Expr x = widened(builder(getLhs()));
  Expr square = x * x;
  return count == 2 ? square : square * (count == 3 ? x : square);
}

} // namespace dtf
