// Arithmetic, comparisons, logic and casts.

#include "../../Common/SpecialFunctions.h"
#include "Formulas.h"

#include <numeric>

using namespace mlir;

namespace dtf::import::onnx {

template <typename Op>
static Expr unary(Expr x) {
  return apply<Op>(x);
}

template <typename Op>
static Expr binary(Expr x, Expr y) {
  return apply<Op>(asScalarBeside(x, y), asScalarBeside(y, x));
}

template <Comparison kComparison>
static Expr compared(Expr x, Expr y) {
  return asScalarBeside(x, y).compare(kComparison, asScalarBeside(y, x));
}

template <typename Op>
static Expr combineInputs(NodeContext &node) {
  Exprs all = node.inputsFrom(0);
  return std::accumulate(all.begin() + 1, all.end(), all.front(), binary<Op>);
}

template <Expr (*kFormula)(Expr)>
static Expr inDouble(Expr x) {
  return kFormula(x.to(x.builder().getF64Type())).to(x.element());
}

static Expr power(Expr base, Expr exponent) {
  Type element = base.element();
  if (isa<FloatType>(exponent.element()) && !isa<FloatType>(element))
    base = base.to(base.builder().getF64Type());
  exponent = converted(asScalarBeside(exponent, base), base.element());
  return (splatRealOf(exponent) == 0.5 && exponent.rank() == 0 ? apply<SqrtOp>(base)
                                                               : apply<PowOp>(base, exponent))
      .to(element);
}

static void convertMod(NodeContext &node) {
  Expr x = node.input(0), y = node.input(1);
  node.output(node.flag("fmod") ? binary<RemOp>(x, y) : binary<FloorModOp>(x, y));
}

/// A shift by less than 0, or by the width and more, leaves only what the sign fills in.
static void convertBitShift(NodeContext &node) {
  Expr x = node.input(0), y = node.input(1);
  if (!isa<IntegerType>(x.element()))
    node.builder.fail("expected integers, but got ", x.element());
  bool isLeft = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  Expr shifted = isLeft ? apply<ShiftLeftOp>(x, y) : apply<ShiftRightOp>(x, y);
  Expr filled = isLeft ? x.like(0) : x.compare(Comparison::Less, 0).select(x.like(-1), x.like(0));
  node.output(isIndexBelow(y, y.like(x.element().getIntOrFloatBitWidth())).select(shifted, filled));
}

static void convertClip(NodeContext &node) {
  Expr x = node.input(0);
  if (node.has(1) || node.attribute("min"))
    x = apply<MaximumOp>(x, node.has(1) ? node.scalar(1) : x.like(node.real("min", 0)));
  if (node.has(2) || node.attribute("max"))
    x = apply<MinimumOp>(x, node.has(2) ? node.scalar(2) : x.like(node.real("max", 0)));
  node.output(x);
}

static void convertIsInf(NodeContext &node) {
  Expr x = node.input(0);
  auto isAt = [&](StringRef attribute, double infinity) {
    return x.compare(Comparison::Equal, node.flag(attribute, true) ? infinity : NAN);
  };
  node.output(apply<OrOp>(isAt("detect_positive", HUGE_VAL), isAt("detect_negative", -HUGE_VAL)));
}

static void outputCast(NodeContext &node, Type element, int narrowBits) {
  node.ignore("saturate round_mode");
  Expr x = node.input(0);
  if (element == x.element() && narrowBits == node.flow(0).narrowBits) {
    node.outputs.push_back(node.flow(0));
    return;
  }
  if (x.holdsStrings() || isa<StringType>(element))
    node.refuse("a cast to or from strings");
  if (narrowBits > 0)
    node.refuse("a cast to integers of ", narrowBits, " bits");
  Value faster = node.flow(0).asFloat;
  node.output(faster && element.isF32() ? faster : converted(x, element));
}

static void convertWhere(NodeContext &node) {
  Expr condition = node.input(0);
  node.output(condition.select(asScalarBeside(node.input(1), condition),
                               asScalarBeside(node.input(2), condition)));
}

static void convertBitCast(NodeContext &node) {
  Expr x = node.input(0);
  Type element = node.element("to", {});
  if (x.element().isInteger(1) || element.isInteger(1))
    node.output(x.to(element));
  else
    node.output(node.builder.typed<BitcastOp>(x.type().clone(element), x));
}

static void addFunctions(ConverterTable &table) {
  table.add("Abs", unary<AbsOp>);
  table.add("Neg", unary<NegOp>);
  table.add("Sign", unary<SignOp>);
  table.add("Floor", unary<FloorOp>);
  table.add("Ceil", unary<CeilOp>);
  table.add("Round", unary<RoundOp>);
  table.add("Sqrt", unary<SqrtOp>);
  table.add("Exp", unary<ExpOp>);
  table.add("Expm1", unary<Expm1Op>);
  table.add("Log", unary<LogOp>);
  table.add("Log1p", unary<Log1pOp>);
  table.add("Sin", unary<SinOp>);
  table.add("Cos", unary<CosOp>);
  table.add("Tan", unary<TanOp>);
  table.add("Asin", unary<AsinOp>);
  table.add("Acos", unary<AcosOp>);
  table.add("Atan", unary<AtanOp>);
  table.add("Sinh", unary<SinhOp>);
  table.add("Cosh", unary<CoshOp>);
  table.add("Tanh", unary<TanhOp>);
  table.add("Sigmoid", unary<SigmoidOp>);
  table.add("Erf", unary<ErfOp>);
  table.add("Asinh", inDouble<inverseSinh>);
  table.add("Acosh", inDouble<inverseCosh>);
  table.add("Atanh", inDouble<inverseTanh>);
  table.add("Reciprocal", +[](Expr x) { return 1 / x; });
  table.add("IsNaN", +[](Expr x) { return x.compare(Comparison::NotEqual, x); });
  table.add("IsInf", convertIsInf);
}

void addElementwiseOps(ConverterTable &table) {
  addFunctions(table);
  table.add("Not BitwiseNot", unary<NotOp>);
  table.add("Add", binary<AddOp>);
  table.add("Sub", binary<SubOp>);
  table.add("Mul", binary<MulOp>);
  table.add("Div", binary<DivOp>);
  table.add("And BitwiseAnd", binary<AndOp>);
  table.add("Or BitwiseOr", binary<OrOp>);
  table.add("Xor BitwiseXor", binary<XorOp>);
  table.add("Equal", compared<Comparison::Equal>);
  table.add("Less", compared<Comparison::Less>);
  table.add("LessOrEqual", compared<Comparison::LessEqual>);
  table.add("Greater", compared<Comparison::Greater>);
  table.add("GreaterOrEqual", compared<Comparison::GreaterEqual>);
  table.add("Pow", power);
  table.add("Mod", convertMod);
  table.add("BitShift", convertBitShift);
  table.add("Clip", convertClip);
  table.add("Where", convertWhere);
  table.add("Max", [](NodeContext &node) { node.output(combineInputs<MaximumOp>(node)); });
  table.add("Min", [](NodeContext &node) { node.output(combineInputs<MinimumOp>(node)); });
  table.add("Sum ms.BiasAdd", [](NodeContext &node) { node.output(combineInputs<AddOp>(node)); });
  table.add("Mean",
            [](NodeContext &node) { node.output(combineInputs<AddOp>(node) / node.numInputs()); });
  table.add("BitCast", convertBitCast);
  table.add("Cast", [](NodeContext &node) {
    Type element = node.element("to", {});
    outputCast(node, element, DataType::decode(node.required("to").i())->narrowBits);
  });
  table.add("CastLike", [](NodeContext &node) {
    outputCast(node, node.input(1).element(), node.flow(1).narrowBits);
  });
}

} // namespace dtf::import::onnx
