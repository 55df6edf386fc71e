#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

/// `logs` has the classes along its second axis.
static Expr negativeLogLikelihood(NodeContext &node, Expr logs) {
  int64_t last = logs.rank() - 1;
  Expr labels = node.input(1, last).wide(), weights = logs.like(1).broadcast(labels.shape());
  Expr counts = node.builder.integer(1, node.builder.getI1Type());
  if (const ox::Attribute *ignored = node.attribute("ignore_index"))
    counts = labels.compare(Comparison::NotEqual, node.builder.integer(ignored->i()));
  labels = wrapped(zeroUnless(counts, labels), logs.dim(node.axis(1, logs.rank())));
  if (node.has(2))
    weights = widen(node.input(2, 1)).gather(labels);
  Expr losses = zeroUnless(counts, -logs.moveAxes(1, 1, last).gather(labels, last, last) * weights);
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none")
    losses = losses.reduceAll(Reduction::Sum);
  if (reduction == "mean")
    losses = losses / zeroUnless(counts, weights).reduceAll(Reduction::Sum);
  return losses.to(node.input(0).element());
}

void addLossOps(ConverterTable &table) {
  table.add("NegativeLogLikelihoodLoss", [](NodeContext &node) {
    node.output(negativeLogLikelihood(node, widen(node.input(0))));
  });
  table.add("SoftmaxCrossEntropyLoss", [](NodeContext &node) {
    Expr scores = node.input(0);
    Expr logs = normalizeAlong<LogSoftmaxOp>(widen(scores), node.axis(1, scores.rank()));
    node.output(negativeLogLikelihood(node, logs));
    node.output(logs.to(scores.element()));
  });
}

} // namespace dtf::import::onnx
