// Arithmetic, comparisons, reductions and products.

#include "../Converter.h"

using namespace mlir;

namespace dtf::import {

/// Sees through the max(size, 1) that the gradients of reductions divide by.
static bool isNeverZero(Value integers) {
  if (auto pack = integers.getDefiningOp<PackOp>())
    return llvm::all_of(pack.getInputs(), isNeverZero);
  if (auto floor = integers.getDefiningOp<MaximumOp>())
    return splatIntegerOf(floor.getRhs()) > 0;
  auto constant = integers.getDefiningOp<ConstantOp>();
  return constant &&
         llvm::none_of(constant.getValue().getValues<APInt>(), std::mem_fn(&APInt::isZero));
}

/// A division, which for integers fails on a divisor of zero.
template <typename Op>
static void convertDivision(NodeContext &node) {
  Expr x = node.input(0);
  Expr y = node.input(1);
  if (isa<IntegerType>(y.element()) && !isNeverZero(y))
    node.check(y.compare(Comparison::NotEqual, 0), "integer division by zero");
  node.output(apply<Op>(x, y));
}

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

static void convertAddN(NodeContext &node) {
  Expr sum = node.input(0);
  for (size_t i = 1; i < node.numInputs(); ++i)
    sum = sum + node.input(i);
  node.output(sum);
}

template <Reduction reduction>
static void convertReduction(NodeContext &node) {
  Expr x = node.input(0);
  const Flow &given = node.flow(1);
  // A gradient reshapes this sum to the same shape next.
  if (reduction == Reduction::Sum && given.sumsTo && !given.value) {
    // A batched matmul broadcasts only the leading axes.
    Exprs shape(given.sumsTo->begin(), given.sumsTo->end());
    llvm::append_range(shape, llvm::drop_begin(x.shape(), std::min(std::ssize(shape), x.rank())));
    node.output(x.sumTo(shape));
    return;
  }
  SetVector<int64_t> axes;
  for (int64_t axis : node.constants(1))
    axes.insert(node.axis(axis, x.rank()));
  node.output(x.reduce(reduction, axes.getArrayRef(), node.flag("keep_dims")));
}

template <typename Op>
static void convertArg(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.constant(1), x.rank());
  node.check(x.dim(axis).compare(Comparison::Greater, 0), "the axis to search is empty");
  node.output(node.builder.make<Op>(x, axis).to(node.element("output_type", tf::DT_INT64)));
}

static void convertMatmul(NodeContext &node) {
  Expr a = node.input(0);
  node.output(node.builder.make<MatmulOp>(a, node.input(1),
                                          node.flag("transpose_a") || node.flag("adj_x"),
                                          node.flag("transpose_b") || node.flag("adj_y")));
}

/// The axes over which each of two shapes was broadcast. Where open sizes leave that undecided,
/// only a `Sum` can use the result.
static void convertBroadcastGradientArgs(NodeContext &node) {
  std::array<SmallVector<Expr>, 2> shapes{node.scalars(0), node.scalars(1)};
  int64_t rank = std::max(std::ssize(shapes[0]), std::ssize(shapes[1]));
  Type element = node.element("T", tf::DT_INT32);
  Dims dims;
  auto dimAt = [&](size_t side, int64_t axis) {
    int64_t index = axis - rank + std::ssize(shapes[side]);
    return index < 0 ? Dim{1} : dims.heldBy(shapes[side][index]);
  };
  for (size_t side : {0, 1}) {
    SmallVector<Expr> axes;
    bool isDecided = true;
    for (int64_t axis = 0; axis < rank; ++axis) {
      Dim own = dimAt(side, axis);
      Dim other = dimAt(1 - side, axis);
      if (own.size == 1)
        axes.push_back(node.builder.integer(axis));
      isDecided &= own.isKnown() || own == other || other.size == 1;
    }
    SmallVector<Expr, 0> kept(rank - shapes[side].size(), node.builder.integer(1));
    llvm::append_range(kept, shapes[side]);
    node.output(isDecided ? node.builder.pack(axes, element) : Value()).sumsTo = kept;
  }
}

static Expr isNan(Expr x) { return x.compare(Comparison::NotEqual, x); }

static void addArithmetic(ConverterTable &table) {
  table.add("Add AddV2", binary<AddOp>);
  table.add("Sub", binary<SubOp>);
  table.add("Mul", binary<MulOp>);
  table.add("Div RealDiv TruncateDiv", convertDivision<DivOp>);
  table.add("Mod TruncateMod", convertDivision<RemOp>);
  table.add("FloorDiv", convertDivision<FloorDivOp>);
  table.add("FloorMod", convertDivision<FloorModOp>);
  table.add("DivNoNan", [](Expr x, Expr y) {
    return y.compare(Comparison::Equal, 0).select(x.like(0), x / y);
  });
  table.add("Pow", binary<PowOp>);
  table.add("Maximum", binary<MaximumOp>);
  table.add("Minimum", binary<MinimumOp>);
  table.add("SquaredDifference", [](Expr x, Expr y) { return (x - y) * (x - y); });
  table.add("AddN", convertAddN);
  table.add("Neg", unary<NegOp>);
  table.add("Abs", unary<AbsOp>);
  table.add("Sign", unary<SignOp>);
  table.add("Square", [](Expr x) { return x * x; });
  table.add("Reciprocal Inv", [](Expr x) { return 1 / x; });
  table.add("Floor", rounding<FloorOp>);
  table.add("Ceil", rounding<CeilOp>);
  table.add("Round Rint", rounding<RoundOp>);
  table.add("Cast", [](NodeContext &node) { node.output(node.input(0).to(node.element("DstT"))); });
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
  table.add("ReciprocalGrad InvGrad", [](Expr y, Expr dy) { return -dy * y * y; });
  table.add("SqrtGrad", [](Expr y, Expr dy) { return 0.5 * dy / y; });
  table.add("RsqrtGrad", [](Expr y, Expr dy) { return -0.5 * dy * y * y * y; });
  table.add("TanhGrad", [](Expr y, Expr dy) { return dy * (1 - (y * y)); });
  table.add("SigmoidGrad", [](Expr y, Expr dy) { return dy * y * (1 - y); });
}

static void addLogic(ConverterTable &table) {
  table.add("Equal", compare<Comparison::Equal>);
  table.add("NotEqual", compare<Comparison::NotEqual>);
  table.add("Less", compare<Comparison::Less>);
  table.add("LessEqual", compare<Comparison::LessEqual>);
  table.add("Greater", compare<Comparison::Greater>);
  table.add("GreaterEqual", compare<Comparison::GreaterEqual>);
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

void addMathOps(ConverterTable &table) {
  addArithmetic(table);
  addFunctions(table);
  addLogic(table);
  table.add("Sum", convertReduction<Reduction::Sum>);
  table.add("Prod", convertReduction<Reduction::Product>);
  table.add("Mean", convertReduction<Reduction::Mean>);
  table.add("Max Any", convertReduction<Reduction::Max>);
  table.add("Min All", convertReduction<Reduction::Min>);
  table.add("ArgMax", convertArg<ArgMaxOp>);
  table.add("ArgMin", convertArg<ArgMinOp>);
  table.add("MatMul BatchMatMul BatchMatMulV2", convertMatmul);
  table.add("BroadcastGradientArgs", convertBroadcastGradientArgs, "r0 r1");
}

} // namespace dtf::import
