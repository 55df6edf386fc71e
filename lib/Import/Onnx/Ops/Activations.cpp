#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

static Expr whereNegative(Expr x, Expr instead) {
  return x.compare(Comparison::Less, 0).select(instead, x);
}

static Expr hardSigmoid(Expr x, double alpha, double beta) {
  return clamp((x * alpha) + beta, x.like(0), x.like(1));
}

Expr activate(NodeContext &node, StringRef name, Expr x, function_ref<double(int, double)> next) {
  auto is = [&](StringRef wanted) { return name.equals_insensitive(wanted); };
  if (is("Relu"))
    return apply<MaximumOp>(x, 0);
  if (is("Tanh"))
    return apply<TanhOp>(x);
  if (is("Sigmoid"))
    return apply<SigmoidOp>(x);
  if (is("Softplus"))
    return softplus(x);
  if (is("Softsign"))
    return x / (apply<AbsOp>(x) + 1);
  if (is("LeakyRelu"))
    return whereNegative(x, x * next(0, 0.01));
  if (is("Elu"))
    return whereNegative(x, apply<Expm1Op>(x) * next(0, 1));
  if (is("ThresholdedRelu"))
    return zeroUnless(x.compare(Comparison::Greater, next(0, 1)), x);
  if (is("HardSigmoid"))
    return hardSigmoid(x, next(0, 0.2), next(1, 0.5));
  if (is("Affine"))
    return (x * next(0, 1)) + next(1, 0);
  if (is("ScaledTanh"))
    return apply<TanhOp>(x * next(1, 1)) * next(0, 1);
  if (is("Clip"))
    return clamp(x, x.like(next(0, -HUGE_VAL)), x.like(next(1, HUGE_VAL)));
  node.refuse("the activation '", name.str(), "'");
}

static Expr swish(Expr x, double alpha) { return x * apply<SigmoidOp>(x * alpha); }

static bool isApproximate(NodeContext &node) {
  return node.choice("approximate", {"none", "tanh"}) == "tanh";
}

static Expr plusInput(NodeContext &node, Expr x, size_t index) {
  return node.has(index) ? x + widen(node.input(index)) : x;
}

static void addActivation(ConverterTable &table, StringRef ops,
                          Expr (*formula)(NodeContext &, Expr)) {
  table.add(ops, [formula](NodeContext &node) {
    node.output(formula(node, widen(node.input(0))).to(node.input(0).element()));
  });
}

/// Before opset 13, all axes from the given one on count as one.
static Expr alongClasses(NodeContext &node, Expr x, function_ref<Expr(Expr, int64_t)> formula) {
  int64_t axis = node.axis(node.integer("axis", node.opset < 13 ? 1 : -1), x.rank());
  if (node.opset >= 13 || axis == x.rank() - 1)
    return formula(x, axis);
  Expr rows = regroup(x, axis, x.rank() - axis, x.count(axesFrom(axis, x.rank())));
  return formula(rows, axis).reshape(x.shape());
}

static Expr hardmax(Expr x, int64_t axis) {
  Expr best = x.builder().make<ArgMaxOp>(x, axis).expandDims(axis);
  return along(upTo(x.dim(axis)), axis, x.rank()).compare(Comparison::Equal, best).to(x.element());
}

static void addGatedOps(ConverterTable &table) {
  addActivation(table, "Gelu ms.Gelu",
                [](NodeContext &node, Expr x) { return gelu(x, isApproximate(node)); });
  addActivation(table, "ms.BiasGelu",
                [](NodeContext &node, Expr x) { return gelu(plusInput(node, x, 1), false); });
  addActivation(table, "ms.FastGelu",
                [](NodeContext &node, Expr x) { return gelu(plusInput(node, x, 1), true); });
  addActivation(table, "ms.GemmFastGelu", [](NodeContext &node, Expr x) {
    return gelu(plusInput(node, matmul(x, widen(node.input(1))), 2), true);
  });
  addActivation(table, "ms.QuickGelu",
                [](NodeContext &node, Expr x) { return swish(x, node.real("alpha", 1.702)); });
  addActivation(table, "Swish",
                [](NodeContext &node, Expr x) { return swish(x, node.real("alpha", 1)); });
  addActivation(table, "SwiGLU", [](NodeContext &node, Expr x) {
    return swish(x, node.real("alpha", 1)) * widen(node.input(1));
  });
  addActivation(table, "GeGLU", [](NodeContext &node, Expr x) {
    return gelu(x, isApproximate(node)) * widen(node.input(1));
  });
  addActivation(table, "ms.BiasSplitGelu", [](NodeContext &node, Expr x) {
    x = plusInput(node, x, 1);
    int64_t half = node.staticSize(x, -1) / 2, last = x.rank() - 1;
    return sliceOf(x, last, 0, half) * gelu(sliceOf(x, last, half, half), false);
  });
}

void addActivationOps(ConverterTable &table) {
  addGatedOps(table);
  addActivation(table, "Relu Softplus Softsign LeakyRelu Elu ThresholdedRelu HardSigmoid",
                [](NodeContext &node, Expr x) {
                  return activate(node, node.node.op_type(), x, [&](int which, double fallback) {
                    return node.real(which == 0 ? "alpha" : "beta", fallback);
                  });
                });
  addActivation(table, "HardSwish",
                [](NodeContext &, Expr x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  addActivation(table, "Mish",
                [](NodeContext &, Expr x) { return x * apply<TanhOp>(softplus(x)); });
  addActivation(table, "PRelu", [](NodeContext &node, Expr x) {
    return whereNegative(x, x * widen(node.input(1)));
  });
  addActivation(table, "Selu", [](NodeContext &node, Expr x) {
    return whereNegative(x, apply<Expm1Op>(x) * node.real("alpha", 1.6732632423543772)) *
           node.real("gamma", 1.0507009873554805);
  });
  addActivation(table, "Celu", [](NodeContext &node, Expr x) {
    double alpha = node.real("alpha", 1);
    return apply<MaximumOp>(x, 0) + apply<MinimumOp>(apply<Expm1Op>(x / alpha) * alpha, 0);
  });
  addActivation(table, "Shrink", [](NodeContext &node, Expr x) {
    x = isa<FloatType>(x.element()) ? x : x.to(node.builder.getF64Type());
    double bias = node.real("bias", 0), limit = node.real("lambd", 0.5);
    return x.compare(Comparison::Less, -limit)
        .select(x + bias, zeroUnless(x.compare(Comparison::Greater, limit), x - bias));
  });
  table.add("Softmax", [](NodeContext &node) {
    node.output(alongClasses(node, node.input(0), normalizeAlong<SoftmaxOp>));
  });
  table.add("LogSoftmax", [](NodeContext &node) {
    node.output(alongClasses(node, node.input(0), normalizeAlong<LogSoftmaxOp>));
  });
  table.add("Hardmax",
            [](NodeContext &node) { node.output(alongClasses(node, node.input(0), hardmax)); });
}

} // namespace dtf::import::onnx
