// Arithmetic, comparisons and products.

#include "../../Common/Einsum.h"
#include "Items.h"

#include "mlir/Dialect/Traits.h"

using namespace mlir;

namespace dtf::import::tensorflow {

template <Comparison comparison>
static Expr compare(Expr x, Expr y) {
  return x.compare(comparison, y);
}

template <typename Op>
static Expr unary(Expr x) {
  return apply<Op>(x);
}

template <typename Op>
static Expr binary(Expr x, Expr y) {
  return apply<Op>(x, y);
}

template <typename Op>
static Expr rounding(Expr x) {
  return isa<IntegerType>(x.element()) ? x : apply<Op>(x);
}

static void convertSelect(NodeContext &node) {
  Expr condition = node.input(0);
  Expr ifTrue = node.input(1);
  // The first version lets a vector choose whole rows.
  if (node.node.op() == "Select" && condition.rank() == 1 && ifTrue.rank() > 1)
    condition = condition.expandDims(llvm::to_vector(llvm::seq<int64_t>(1, ifTrue.rank())));
  node.output(condition.select(ifTrue, node.input(2)));
}

static Expr add(Expr x, Expr y) {
  if (!x.holdsStrings())
    return x + y;
  Exprs shape = (x.positions() + y.positions()).shape();
  return x.builder().make<JoinStringsOp>(ValueRange{x.broadcast(shape), y.broadcast(shape)});
}

/// Shapes that cannot broadcast may be asked to compare as unequal, in one bool.
template <Comparison comparison>
static void convertEquality(NodeContext &node) {
  Expr x = node.input(0);
  Expr y = node.input(1);
  SmallVector<int64_t> shape;
  if (node.flag("incompatible_shape_error", true) ||
      OpTrait::util::getBroadcastedShape(x.type().getShape(), y.type().getShape(), shape))
    node.output(x.compare(comparison, y));
  else
    node.output(node.builder.integer(comparison == Comparison::NotEqual, node.builder.getI1Type()));
}

/// With `Truncate`, a float that loses digits is rounded toward zero. TensorFlow ignores
/// that on the way to bf16 from anything but f32.
static void convertCast(NodeContext &node) {
  Expr x = node.input(0);
  auto from = dyn_cast<FloatType>(x.element());
  auto to = dyn_cast<FloatType>(node.element("DstT"));
  if (node.flag("Truncate") && from && to && to.getFPMantissaWidth() < from.getFPMantissaWidth() &&
      (from.isF32() || !to.isBF16())) {
    Expr nearest = x.to(to).to(from);
    // This lies closest to the number just below `nearest`, even where that is a power of two.
    Expr below = nearest * (1 - (1.25 * std::ldexp(1, -static_cast<int>(to.getFPMantissaWidth()))));
    x = apply<AbsOp>(nearest).compare(Comparison::Greater, apply<AbsOp>(x)).select(below, x);
  }
  node.output(x.to(node.element("DstT")));
}

static Expr unlessZero(Expr test, Expr value) {
  return test.compare(Comparison::Equal, 0).select(value.like(0), value);
}

static void convertAddN(NodeContext &node) {
  if (node.flow(0).contents)
    return addLists(node);
  Expr sum = node.input(0);
  for (size_t i = 1; i < node.numInputs(); ++i)
    sum = sum + node.input(i);
  node.output(sum);
}

static void convertMatmul(NodeContext &node) {
  Expr a = node.input(0);
  Type element = node.node.attribute("Tout") ? node.element("Tout") : a.element();
  Expr b = node.node.attribute("Tout") ? node.input(1).to(element) : node.input(1);
  node.output(node.builder.make<MatmulOp>(a.to(element), b,
                                          node.flag("transpose_a") || node.flag("adj_x"),
                                          node.flag("transpose_b") || node.flag("adj_y")));
}

static Expr isNan(Expr x) { return x.compare(Comparison::NotEqual, x); }

static void addArithmetic(ConverterTable &table) {
  table.add("Add AddV2", add);
  table.add("Sub", binary<SubOp>);
  table.add("Mul", binary<MulOp>);
  table.add("Div RealDiv", binary<DivOp>);
  table.add("TruncateDiv", [](Expr x, Expr y) {
    Expr quotient = x / y;
    if (isa<IntegerType>(quotient.element()))
      return quotient;
    return quotient.compare(Comparison::Less, 0)
        .select(apply<CeilOp>(quotient), apply<FloorOp>(quotient));
  });
  table.add("Mod TruncateMod", binary<RemOp>);
  table.add("FloorDiv", binary<FloorDivOp>);
  table.add("FloorMod", binary<FloorModOp>);
  table.add("DivNoNan", [](Expr x, Expr y) { return unlessZero(y, x / y); });
  table.add("MulNoNan", [](Expr x, Expr y) { return unlessZero(y, x * y); });
  table.add("Xdivy", [](Expr x, Expr y) { return unlessZero(x, x / y); });
  table.add("Xlogy", [](Expr x, Expr y) { return unlessZero(x, x * apply<LogOp>(y)); });
  table.add("Xlog1py", [](Expr x, Expr y) { return unlessZero(x, x * apply<Log1pOp>(y)); });
  table.add("Pow", binary<PowOp>);
  table.add("ClipByValue", [](NodeContext &node) {
    // A bound that is NaN is none.
    auto clip = [](Expr x, Comparison beyond, Expr bound) {
      return x.compare(beyond, bound).select(bound, x);
    };
    Expr capped = clip(node.input(0), Comparison::Greater, node.input(2));
    node.output(clip(capped, Comparison::Less, node.input(1)));
  });
  table.add("Maximum", binary<MaximumOp>);
  table.add("Minimum", binary<MinimumOp>);
  table.add("SquaredDifference", [](Expr x, Expr y) { return (x - y) * (x - y); });
  table.add("AddN AccumulateNV2", convertAddN);
  table.add("Neg", unary<NegOp>);
  table.add("Abs", unary<AbsOp>);
  table.add("Sign", unary<SignOp>);
  table.add("Square", [](Expr x) { return x * x; });
  table.add("Reciprocal Inv", [](Expr x) { return 1 / x; });
  table.add("Floor", rounding<FloorOp>);
  table.add("Ceil", rounding<CeilOp>);
  table.add("Round Rint", rounding<RoundOp>);
  table.add("Cast", convertCast);
}

static void addFunctions(ConverterTable &table) {
  table.add("Sqrt", unary<SqrtOp>);
  table.add("Rsqrt", [](Expr x) { return 1 / apply<SqrtOp>(x); });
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
  table.add("Atan2", binary<Atan2Op>);
  table.add("Sinh", unary<SinhOp>);
  table.add("Cosh", unary<CoshOp>);
  table.add("Tanh", unary<TanhOp>);
  table.add("Sigmoid", unary<SigmoidOp>);
  table.add("Erf", unary<ErfOp>);
  table.add("Erfc", unary<ErfcOp>);
  // Where no gradient arrives, the pole at 0 does not show.
  table.add("ReciprocalGrad InvGrad",
            [](Expr y, Expr dy) { return unlessZero(dy, -dy * (y * y)); });
  table.add("SqrtGrad", [](Expr y, Expr dy) { return unlessZero(dy, 0.5 / y * dy); });
  table.add("RsqrtGrad", [](Expr y, Expr dy) { return unlessZero(dy, -0.5 * (dy * y) * (y * y)); });
  table.add("TanhGrad", [](Expr y, Expr dy) { return dy * (1 - (y * y)); });
  table.add("SigmoidGrad", [](Expr y, Expr dy) { return dy * (y * (1 - y)); });
}

static void addLogic(ConverterTable &table) {
  table.add("Equal", convertEquality<Comparison::Equal>);
  table.add("NotEqual", convertEquality<Comparison::NotEqual>);
  table.add("Less", compare<Comparison::Less>);
  table.add("LessEqual", compare<Comparison::LessEqual>);
  table.add("Greater", compare<Comparison::Greater>);
  table.add("GreaterEqual", compare<Comparison::GreaterEqual>);
  table.add("ApproximateEqual", [](NodeContext &node) {
    Expr x = node.input(0);
    node.output(apply<AbsOp>(x - node.input(1))
                    .compare(Comparison::LessEqual, node.real("tolerance", 1e-5)));
  });
  table.add("IsNan", isNan);
  table.add("IsInf", [](Expr x) { return apply<AbsOp>(x).compare(Comparison::Equal, HUGE_VAL); });
  table.add("IsFinite", [](Expr x) { return apply<AbsOp>(x).compare(Comparison::Less, HUGE_VAL); });
  table.add("LogicalNot Invert", unary<NotOp>);
  table.add("LogicalAnd BitwiseAnd", binary<AndOp>);
  table.add("LogicalOr BitwiseOr", binary<OrOp>);
  table.add("BitwiseXor", binary<XorOp>);
  table.add("LeftShift", binary<ShiftLeftOp>);
  table.add("RightShift", binary<ShiftRightOp>);
  table.add("Select SelectV2", convertSelect);
}

static void convertEinsum(NodeContext &node) {
  Exprs operands{node.input(0)};
  for (size_t index = 1; index < node.numInputs(); ++index)
    operands.push_back(node.input(index));
  if (!StringRef(node.text("equation")).contains("->"))
    node.builder.fail("its equation '", node.text("equation"), "' has no '->'");
  node.output(einsum(node.text("equation"), operands, [&](Expr first, Expr second) {
    node.check(first.compare(Comparison::Equal, second),
               "the inputs differ in the size of an axis to sum over:", {first, second});
  }));
}

void addMathOps(ConverterTable &table) {
  table.add("Einsum", convertEinsum);
  addArithmetic(table);
  addFunctions(table);
  addLogic(table);
  table.add("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", convertMatmul);
  table.add("SparseMatMul", [](NodeContext &node) {
    Expr a = node.input(0).to(node.builder.getF32Type());
    node.output(node.builder.make<MatmulOp>(a, node.input(1).to(a.element()),
                                            node.flag("transpose_a"), node.flag("transpose_b")));
  });
}

} // namespace dtf::import::tensorflow
