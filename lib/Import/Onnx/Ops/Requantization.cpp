// Between two quantized ops, a model scales integers to floats and divides those by the next scale.
// As in ONNX Runtime's integer ops, the quotient of the scales is taken once instead.

#include "Formulas.h"
#include "Quantization.h"

using namespace mlir;

namespace dtf::import::onnx {
namespace {

/// The first operand of the op that gives `result`, if that is an `Op`. Null gives null.
template <typename Op>
Value sourceOf(Value result) {
  auto op = result ? result.getDefiningOp<Op>() : Op();
  return op ? op->getOperand(0) : Value();
}

/// A cast of integers, perhaps with a bias.
bool isFromIntegers(Value floats) {
  Value sums = sourceOf<AddOp>(floats), integers = sourceOf<CastOp>(sums ? sums : floats);
  return integers && isa<IntegerType>(typeOf(integers).getElementType());
}

class Rescaler {
public:
  explicit Rescaler(Expr divisor) : builder(divisor.builder()), divisor(divisor) {}

  /// `x` over the divisor. Null unless `x` is made of scaled integers and constants, by sums and
  /// bounds.
  Expr divide(Expr x, int depth = 0) const {
    constexpr int deepest = 8;
    Operation *op = x.getDefiningOp();
    if (!op || depth > deepest)
      return {};
    if (isFromConstants(x))
      return x / divisor;
    if (isa<MulOp>(op)) {
      Expr steps = builder(op->getOperand(0)), scale = builder(op->getOperand(1));
      if (!isFromIntegers(steps) || !isFromConstants(scale))
        return {};
      Expr earlier = stepsBeforeTheirCast(steps);
      return (earlier ? earlier : steps) * (scale / divisor);
    }
    if (!isa<AddOp, MaximumOp, MinimumOp>(op))
      return {};
    Expr left = divide(builder(op->getOperand(0)), depth + 1),
         right = left ? divide(builder(op->getOperand(1)), depth + 1) : Expr();
    if (!right)
      return {};
    return isa<AddOp>(op)       ? left + right
           : isa<MaximumOp>(op) ? apply<MaximumOp>(left, right)
                                : apply<MinimumOp>(left, right);
  }

private:
  /// Undoes `cast(centered(round(x)))` if nothing else reads the integers, so they are never made.
  Expr stepsBeforeTheirCast(Value steps) const {
    Value wide = sourceOf<CastOp>(steps);
    std::optional<int64_t> zero = 0;
    if (auto less = wide ? wide.getDefiningOp<SubOp>() : SubOp()) {
      zero = splatIntegerOf(builder(less->getOperand(1)).wide());
      wide = less->getOperand(0);
    }
    Value narrow = sourceOf<CastOp>(wide), bounded = sourceOf<CastOp>(narrow);
    if (!zero || !bounded || !narrow.hasOneUse() || !typeOf(wide).getElementType().isInteger(32) ||
        !typeOf(narrow).getElementType().isInteger(8) || bounded.getType() != steps.getType())
      return {};
    auto shift = static_cast<double>(*zero);
    if (shift != 0)
      bounded = boundOf<AddOp>(bounded) == shift ? sourceOf<AddOp>(bounded) : Value();
    Value raised = sourceOf<MinimumOp>(bounded);
    double first = (typeOf(narrow).getElementType().isUnsignedInteger() ? 0 : -128) - shift;
    bool isRounded = boundOf<MinimumOp>(bounded) == first + 255 &&
                     boundOf<MaximumOp>(raised) == first &&
                     sourceOf<RoundOp>(sourceOf<MaximumOp>(raised));
    return isRounded ? builder(bounded) : Expr();
  }

  /// The second operand of such an op, if that is one number.
  template <typename Op>
  std::optional<double> boundOf(Value result) const {
    return sourceOf<Op>(result) ? splatRealOf(builder(result.getDefiningOp()->getOperand(1)))
                                : std::nullopt;
  }

  ExprBuilder &builder;
  const Expr divisor;
};

} // namespace

Expr Quantized::requantize(Expr floats, Type element) const {
  // Beyond these, a quotient of two scales might leave the range of f32.
  constexpr double least = 0x1p-60, most = 0x1p60;
  double known = scale.rank() == 0 && scale.element().isF32() ? splatRealOf(scale).value_or(0) : 0;
  bool mayJoin =
      floats.element().isF32() && known >= least && known <= most && !isFromConstants(floats);
  Expr steps = mayJoin ? Rescaler(scale).divide(floats) : Expr();
  return steps ? round(steps, element) : quantize(floats, element);
}

} // namespace dtf::import::onnx
