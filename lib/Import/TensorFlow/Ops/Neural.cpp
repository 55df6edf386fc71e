// Activations, biases and losses.

#include "Layout.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static void convertBiasAdd(NodeContext &node) {
  Expr x = node.input(0);
  node.output(x + node.input(1).expandDims(axesBesideChannels(node, x)));
}

static void convertBiasAddGrad(NodeContext &node) {
  Expr gradient = node.input(0);
  node.output(gradient.reduce(Reduction::Sum, axesBesideChannels(node, gradient)));
}

static void convertCrossEntropy(NodeContext &node) {
  Expr logits = node.input(0);
  Expr labels = node.input(1);
  node.output(apply<CrossEntropyOp>(logits, labels));
  node.output(apply<SoftmaxOp>(logits) - labels);
}

static void convertSparseCrossEntropy(NodeContext &node) {
  Expr logits = node.input(0);
  Expr labels = node.input(1);
  if (logits.rank() != 2 || labels.rank() != 1)
    node.builder.fail("it needs a matrix of logits and a vector of labels, but has ",
                      logits.getType(), " and ", labels.getType());

  node.check(
      labels.dim(0).compare(Comparison::Equal, logits.dim(0)),
      "the logits and the labels differ in their first dimension:", {logits.dim(0), labels.dim(0)});
  node.checkIndices(labels, logits.dim(1), "a label");
  Expr isLabel = labels.expandDims(1)
                     .compare(Comparison::Equal, node.builder.iota(logits.dim(1), labels.element()))
                     .broadcast(logits.shape());
  // Selecting, unlike multiplying, ignores a logit of minus infinity in another class.
  node.output(
      isLabel.select(-apply<LogSoftmaxOp>(logits), logits.like(0)).reduce(Reduction::Sum, 1));
  node.output(apply<SoftmaxOp>(logits) - isLabel.to(logits.element()));
}

static Expr isPositive(Expr x) { return x.compare(Comparison::Greater, 0); }

/// Klambauer et al., "Self-normalizing neural networks".
static constexpr double kSeluScale = 1.0507009873554804934;
static constexpr double kSeluAlpha = 1.6732632423543772848;

static Expr isNegative(Expr x) { return x.compare(Comparison::Less, 0); }

static void convertLeakyRelu(NodeContext &node) {
  Expr passed = node.input(0);
  Expr x = node.numInputs() > 1 ? node.input(1) : passed;
  node.output(isPositive(x).select(passed, passed * node.real("alpha", 0.2)));
}

static void addActivations(ConverterTable &table) {
  table.add("LeakyRelu LeakyReluGrad", convertLeakyRelu);
  table.add("Elu", [](Expr x) { return isNegative(x).select(apply<ExpOp>(x) - 1, x); });
  table.add("EluGrad", [](Expr dy, Expr y) { return isNegative(y).select(dy * (y + 1), dy); });
  table.add("Selu", [](Expr x) {
    return kSeluScale * isNegative(x).select(kSeluAlpha * (apply<ExpOp>(x) - 1), x);
  });
  table.add("SeluGrad", [](Expr dy, Expr y) {
    return dy * y.compare(Comparison::GreaterEqual, 0)
                    .select(y.like(kSeluScale), y + (kSeluScale * kSeluAlpha));
  });
  table.add("Softplus", [](Expr x) {
    return apply<MaximumOp>(x, 0) + apply<Log1pOp>(apply<ExpOp>(-apply<AbsOp>(x)));
  });
  table.add("SoftplusGrad", [](Expr dy, Expr x) { return dy * apply<SigmoidOp>(x); });
  table.add("Softsign", [](Expr x) { return x / (1 + apply<AbsOp>(x)); });
  table.add("SoftsignGrad",
            [](Expr dy, Expr x) { return dy / ((1 + apply<AbsOp>(x)) * (1 + apply<AbsOp>(x))); });
}

void addNeuralOps(ConverterTable &table) {
  addActivations(table);
  table.add("BiasAdd BiasAddV1", convertBiasAdd);
  table.add("BiasAddGrad", convertBiasAddGrad);
  table.add("Relu", [](Expr x) { return apply<MaximumOp>(x, 0); });
  // These multiply, so a NaN or an infinity that reaches a unit that is off stays visible.
  table.add("ReluGrad", [](Expr dy, Expr x) { return dy * isPositive(x).to(dy.element()); });
  table.add("Relu6", [](Expr x) { return apply<MinimumOp>(apply<MaximumOp>(x, 0), 6); });
  table.add("Relu6Grad", [](Expr dy, Expr x) {
    return dy * apply<AndOp>(isPositive(x), x.compare(Comparison::Less, 6)).to(dy.element());
  });
  table.add("Softmax", [](Expr x) { return apply<SoftmaxOp>(x); });
  table.add("LogSoftmax", [](Expr x) { return apply<LogSoftmaxOp>(x); });
  table.add("SoftmaxCrossEntropyWithLogits", convertCrossEntropy);
  table.add("SparseSoftmaxCrossEntropyWithLogits", convertSparseCrossEntropy);
  table.add("L2Loss", [](Expr x) { return (x * x).reduceAll(Reduction::Sum) / 2; });
}

} // namespace dtf::import::tensorflow
