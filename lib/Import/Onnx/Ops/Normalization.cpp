#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

/// An input with an element for each channel, laid along the second axis of `x`.
static Expr perChannel(NodeContext &node, size_t index, Expr x) {
  return along(node.input(index, 1).to(widen(x).element()), node.axis(1, x.rank()), x.rank());
}

static void convertBatchNormalization(NodeContext &node) {
  node.ignore("spatial");
  Expr x = node.input(0);
  double epsilon = node.real("epsilon", 1e-5), momentum = node.real("momentum", 0.9);
  Expr scale = perChannel(node, 1, x), bias = perChannel(node, 2, x);
  Expr mean = perChannel(node, 3, x), variance = perChannel(node, 4, x);
  if (!node.flag("training_mode") && (node.opset >= 14 || node.node.output_size() == 1)) {
    scale = scale / apply<SqrtOp>(variance + epsilon);
    node.output(((widen(x) * scale) + (bias - (mean * scale))).to(x.element()));
    return;
  }
  Normalized batch(x, axesBut(1, x.rank()), epsilon);
  node.output(batch.scaled(scale, bias).to(x.element()));
  for (auto [running, own] : {std::pair(mean, batch.mean), {variance, batch.variance}})
    node.output(
        ((running * momentum) + (own * (1 - momentum))).flatten().to(node.input(3).element()));
}

static void convertInstanceNormalization(NodeContext &node) {
  Expr x = node.input(0);
  Normalized each(x, axesFrom(2, x.rank()), node.real("epsilon", 1e-5));
  node.output(each.scaled(perChannel(node, 1, x), perChannel(node, 2, x)).to(x.element()));
}

/// The scale and the bias are for each channel, or before opset 21, for each group.
static Expr normalizeGroups(NodeContext &node, Expr x, int64_t count, bool isPerChannel) {
  Expr groups = node.builder.integer(count);
  Expr grouped = regroup(x, 1, 1, {groups, x.dim(node.axis(1, x.rank())) / groups});
  auto parameter = [&](size_t index) {
    Expr given = node.input(index, 1).to(widen(x).element());
    return given.reshape({groups, isPerChannel ? given.dim(0) / groups : groups.like(1)})
        .expandDims(axesFrom(2, x.rank()));
  };
  Normalized each(grouped, axesFrom(2, grouped.rank()), node.real("epsilon", 1e-5));
  return each.scaled(parameter(1), parameter(2)).reshape(x.shape());
}

static void convertGroupNormalization(NodeContext &node) {
  node.ignore("stash_type");
  Expr x = node.input(0);
  node.output(normalizeGroups(node, x, node.count("num_groups"), node.opset >= 21).to(x.element()));
}

static void convertGroupNorm(NodeContext &node) {
  int64_t channels = node.flag("channels_last", true) ? 3 : 1;
  Expr x = node.input(0, 4).moveAxes(channels, 1, 1);
  Expr y = normalizeGroups(node, x, node.count("groups"), /*isPerChannel=*/true);
  y = node.flag("activation") ? y * apply<SigmoidOp>(y) : y;
  node.output(y.to(x.element()).moveAxes(1, 1, channels));
}

static void convertLayerNormalization(NodeContext &node) {
  node.ignore("stash_type");
  Expr x = node.input(0);
  bool isRms = node.node.op_type() != "LayerNormalization";
  Normalized layer(x, axesFrom(node.axis(node.integer("axis", -1), x.rank()), x.rank()),
                   node.real("epsilon", 1e-5), isRms);
  node.output(layer.scaled(node.input(1), isRms ? Expr() : node.optional(2)));
  if (!isRms)
    node.output(layer.mean.to(node.builder.getF32Type()));
  node.output(layer.inverseDeviation.to(node.builder.getF32Type()));
}

static void convertSkipNormalization(NodeContext &node) {
  bool isRms = node.node.op_type() != "SkipLayerNormalization";
  Expr sum = widen(node.input(0));
  // The bias comes first, so that it joins the product that the input is.
  if (Expr bias = node.optional(isRms ? 3 : 4))
    sum = sum + widen(bias);
  sum = sum + widen(node.input(1));
  Normalized layer(sum, node.axis(-1, sum.rank()), node.real("epsilon", 1e-12), isRms);
  node.output(layer.scaled(node.input(2), isRms ? Expr() : node.optional(3)));
  node.output(layer.mean);
  node.output(layer.inverseDeviation);
  node.output(sum.to(node.input(0).element()));
}

static void convertEmbedLayerNormalization(NodeContext &node) {
  node.ignore("mask_index_type");
  Expr ids = node.input(0, 2), places = node.has(8) ? node.input(8) : upTo(ids.dim(1));
  Expr sum = widen(node.input(2, 2).gather(ids)) + widen(node.input(3, 2).gather(places));
  if (Expr table = node.optional(4); node.optional(1) && table)
    sum = sum + widen(table.gather(node.input(1)));
  node.output(Normalized(sum, 2, node.real("epsilon", 1e-12)).scaled(node.input(5), node.input(6)));
  node.output(node.has(7) ? node.input(7, 2).reduce(Reduction::Sum, 1)
                          : ids.like(0).broadcast(ids.dim(0)));
  node.output(sum.to(node.input(2).element()));
}

static void convertLpNormalization(NodeContext &node) {
  Expr x = widen(node.input(0));
  int64_t axis = node.axis(node.integer("axis", -1), x.rank()), order = node.integer("p", 2);
  if (order != 1 && order != 2)
    node.builder.fail("its p must be 1 or 2, not ", order);
  Expr norm =
      (order == 1 ? apply<AbsOp>(x) : x * x).reduce(Reduction::Sum, axis, /*keepDims=*/true);
  norm = order == 1 ? norm : apply<SqrtOp>(norm);
  node.output(
      zeroUnless(norm.compare(Comparison::NotEqual, 0), x / norm).to(node.input(0).element()));
}

static void convertMeanVarianceNormalization(NodeContext &node) {
  Expr x = node.input(0);
  Integers axes =
      node.axes(node.attribute("axes") ? node.integers("axes") : Integers{0, 2, 3}, x.rank());
  Normalized all(x, axes.empty() ? axesFrom(0, x.rank()) : axes, 0);
  Expr deviation = apply<SqrtOp>(all.variance) + node.real("epsilon", 1e-9);
  node.output(((widen(x) - all.mean) / deviation).to(x.element()));
}

static void convertLRN(NodeContext &node) {
  Expr x = widen(node.input(0));
  int64_t size = node.count("size");
  node.axis(1, x.rank());
  Expr squares = (x * x).reshape(
      {x.dim(0), x.dim(1), node.builder.integer(1), x.count(axesFrom(2, x.rank()))});
  Expr sums = pool(Reduction::Sum, squares, {},
                   {.size = {size, 1}, .padding = {(size - 1) / 2, size / 2, 0, 0}});
  Expr base = (sums.reshape(x.shape()) * (node.real("alpha", 1e-4) / static_cast<double>(size))) +
              node.real("bias", 1);
  node.output((x / apply<PowOp>(base, node.real("beta", 0.75))).to(node.input(0).element()));
}

void addNormalizationOps(ConverterTable &table) {
  table.add("LayerNormalization RMSNormalization SimplifiedLayerNormalization",
            convertLayerNormalization);
  table.add("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization",
            convertSkipNormalization);
  table.add("ms.EmbedLayerNormalization", convertEmbedLayerNormalization);
  table.add("ms.GroupNorm", convertGroupNorm);
  table.add("BatchNormalization", convertBatchNormalization);
  table.add("InstanceNormalization", convertInstanceNormalization);
  table.add("GroupNormalization", convertGroupNormalization);
  table.add("LpNormalization", convertLpNormalization);
  table.add("MeanVarianceNormalization", convertMeanVarianceNormalization);
  table.add("LRN", convertLRN);
}

} // namespace dtf::import::onnx
