// Ops that round floats as a quantized model will, so that training can adapt to it.

#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static Expr clampBetween(Expr x, Expr low, Expr high) {
  return apply<MaximumOp>(apply<MinimumOp>(x, high), low);
}

namespace {

/// A range, moved a little so that 0 is one of its levels.
struct NudgedRange {
  /// The bounds are attributes, or else the input `first` and the next.
  NudgedRange(NodeContext &node, size_t first) {
    Type single = node.builder.getF32Type();
    bool isFixed = StringRef(node.node.op()).contains("Args");
    Expr from = isFixed ? node.builder.scalar(single, node.real("min", -6)) : node.input(first);
    Expr to = isFixed ? node.builder.scalar(single, node.real("max", 6)) : node.input(first + 1);
    int64_t bits = node.integer("num_bits", 8);
    if (bits < 2 || bits > 16)
      node.builder.fail("it takes from 2 to 16 bits, not ", bits);
    double least = node.flag("narrow_range") ? 1 : 0, most = (1 << bits) - 1;
    isEmpty = apply<AndOp>(from.compare(Comparison::Equal, 0), to.compare(Comparison::Equal, 0));
    step = (to - from) / (most - least);
    perUnit = (most - least) / (to - from);
    Expr zero = clampBetween(least - (from / step), from.like(least), from.like(most));
    zero = apply<FloorOp>(zero + 0.5);
    low = (least - zero) * step;
    high = (most - zero) * step;
  }

  Expr isEmpty, step, perUnit, low, high;
};

} // namespace

static void convertFakeQuant(NodeContext &node) {
  NudgedRange range(node, 1);
  Expr shifted = clampBetween(node.input(0), range.low, range.high) - range.low;
  Expr zero = apply<FloorOp>((-range.low * range.perUnit) + 0.5);
  Expr level = apply<FloorOp>((shifted * range.perUnit) - zero + 0.5);
  node.output(range.isEmpty.select(level.like(0), level * range.step));
}

static void convertFakeQuantGradient(NodeContext &node) {
  NudgedRange range(node, 2);
  Expr gradient = node.input(0), x = node.input(1);
  Expr isLow = x.compare(Comparison::Less, range.low);
  Expr isHigh = x.compare(Comparison::Greater, range.high);
  node.output(apply<OrOp>(isLow, isHigh).select(x.like(0), gradient));
  if (node.numInputs() > 2)
    for (Expr isBeyond : {isLow, isHigh})
      node.output(zeroUnless(isBeyond, gradient).sumTo(range.low.shape()));
}

/// The axes along which one range holds, and the input `index` as it broadcasts along those.
static std::pair<SmallVector<int64_t>, Expr> boundInput(NodeContext &node, size_t index, Expr x) {
  int64_t axis = node.integer("axis", -1);
  if (axis == -1)
    return {llvm::to_vector(llvm::seq(x.rank())), operands::ofRank(node, index, 0)};
  SmallVector<int64_t> others = axesBut(node.axis(axis, x.rank()), x.rank());
  return {others, node.input(index).flatten().expandDims(others)};
}

/// One scale serves both signs, and is the largest with which the range fits the levels.
static void convertRoundTrip(NodeContext &node) {
  Expr x = node.input(0);
  auto [axes, low] = boundInput(node, 1, x);
  Expr high = boundInput(node, 2, x).second;
  bool isThird = node.node.op() == "QuantizeAndDequantizeV3";
  bool isGiven = node.flag("range_given", isThird), isSigned = node.flag("signed_input", true);
  if (!isGiven) {
    low = x.reduce(Reduction::Min, axes, true);
    high = x.reduce(Reduction::Max, axes, true);
  }
  int64_t bits = isThird ? node.constant(3) : node.integer("num_bits", 8);
  if (bits < 1 || bits > 62)
    node.builder.fail("it takes from 1 to 62 bits, not ", bits);
  double half = std::ldexp(1, static_cast<int>(bits) - 1);
  double least = isSigned ? (node.flag("narrow_range") ? 1 : 0) - half : 0;
  double most = (isSigned ? half : 2 * half) - 1;
  auto scaleFor = [&](double level, Expr bound) {
    return (bound * level).compare(Comparison::Greater, 0).select(level / bound, x.like(HUGE_VAL));
  };
  Expr isLowTight = scaleFor(least, low).compare(Comparison::Less, scaleFor(most, high));
  Expr scale = apply<MinimumOp>(scaleFor(least, low), scaleFor(most, high));
  Expr step = isLowTight.select(low / least, high / most);
  if (isGiven)
    x = clampBetween(x, isLowTight.select(low, step * least), isLowTight.select(step * most, high));
  Expr scaled = x.compare(Comparison::Equal, 0).select(x, x * scale);
  node.output(step * (node.text("round_mode") == "HALF_UP" ? apply<FloorOp>(scaled + 0.5)
                                                           : apply<RoundOp>(scaled)));
}

static void convertRoundTripGradient(NodeContext &node) {
  Expr gradient = node.input(0), x = node.input(1);
  node.output(
      zeroUnless(apply<AndOp>(x.compare(Comparison::GreaterEqual, boundInput(node, 2, x).second),
                              x.compare(Comparison::LessEqual, boundInput(node, 3, x).second)),
                 gradient));
  for (size_t bound : {2, 3})
    node.output(x.like(0).broadcast(node.input(bound).shape()));
}

void addQuantizationOps(ConverterTable &table) {
  table.add("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
            convertFakeQuant);
  table.add("FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient "
            "FakeQuantWithMinMaxVarsPerChannelGradient",
            convertFakeQuantGradient);
  table.add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
            convertRoundTrip);
  table.add("QuantizeAndDequantizeV4Grad", convertRoundTripGradient);
}

} // namespace dtf::import::tensorflow
