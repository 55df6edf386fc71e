// Batch norm and local response norm. Both compute 16-bit floats in f32.

#include "Layout.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// Moves between an image and its statistics, which have an element for each channel.
struct Channels {
  Channels(NodeContext &node, Expr image)
      : axes(axesBesideChannels(node, image)), count(image.count(axes).to(image.element())) {}

  Expr spread(Expr statistic) const { return statistic.expandDims(axes); }
  Expr sum(Expr image) const { return image.reduce(Reduction::Sum, axes); }

  SmallVector<int64_t> axes;
  Expr count;
};

} // namespace

static Expr inverseDeviation(NodeContext &node, Expr variance) {
  return 1 / apply<SqrtOp>(variance + node.real("epsilon", 1e-4));
}

static void outputUnused(NodeContext &node, Expr like) {
  node.output(like.like(0).broadcast(node.builder.integer(0)));
}

static void convertBatchNorm(NodeContext &node) {
  Expr given = node.input(0);
  Expr scale = node.input(1);
  Expr x = given.to(scale.element());
  Channels channels(node, x);
  bool isTraining = node.flag("is_training", true);
  Expr mean = isTraining ? channels.sum(x) / channels.count : node.input(3);
  Expr centered = x - channels.spread(mean);
  Expr variance = isTraining ? channels.sum(centered * centered) / channels.count : node.input(4);
  Expr factor = scale * inverseDeviation(node, variance);
  // In this form, a convolution can take the norm into its epilogue.
  Expr shift = isTraining ? node.input(2) : node.input(2) - (mean * factor);
  node.output((((isTraining ? centered : x) * channels.spread(factor)) + channels.spread(shift))
                  .to(given.element()));

  double share = isTraining ? node.real("exponential_avg_factor", 1) : 1;
  auto running = [&](size_t input, Expr now) {
    return share == 1 ? now : (node.input(input) * (1 - share)) + (now * share);
  };
  node.output(running(3, mean));
  node.output(running(4, isTraining
                             ? variance * (channels.count / apply<MaximumOp>(channels.count - 1, 1))
                             : variance));
  // What the gradient reads, as TensorFlow's CPU kernel leaves it.
  node.output(mean);
  node.output(variance);
  node.output(scale.like(0));
}

static void convertBatchNormGradient(NodeContext &node) {
  Expr scale = node.input(2);
  Expr dy = node.input(0).to(scale.element());
  Channels channels(node, dy);
  Expr centered = node.input(1).to(scale.element()) - channels.spread(node.input(3));
  Expr inverse = inverseDeviation(node, node.input(4));
  Expr total = channels.sum(dy);
  Expr moment = channels.sum(dy * centered);
  Expr passed = dy;
  if (node.flag("is_training", true))
    passed = dy - channels.spread(total / channels.count) -
             (centered * channels.spread(moment * inverse * inverse / channels.count));
  node.output((passed * channels.spread(scale * inverse)).to(node.input(0).element()));
  node.output(moment * inverse);
  node.output(total);
  outputUnused(node, scale);
  outputUnused(node, scale);
}

static void convertGlobalNorm(NodeContext &node) {
  Expr factor = 1 / apply<SqrtOp>(node.input(2) + node.real("variance_epsilon", 0));
  if (node.flag("scale_after_normalization"))
    factor = factor * node.input(4);
  node.output((node.input(0) * factor) + (node.input(3) - (node.input(1) * factor)));
}

/// For each channel, the sum of those within the radius. The pixels take the place of a pool's
/// channels.
static Expr nearbySums(NodeContext &node, Expr x) {
  int64_t radius = node.integer("depth_radius", 5);
  if (radius < 0 || radius >= INT32_MAX / 2)
    node.builder.fail("its depth radius cannot be ", radius);
  Expr columns = x.reshape({x.count({0, 1, 2}), x.dim(3)}).transpose({1, 0}).expandDims({0, 1});
  Expr sums = pool(Reduction::Sum, columns, {}, {.size = {1, (2 * radius) + 1}, .isSame = true});
  return sums.squeeze({0, 1}).transpose({1, 0}).reshape(x.shape());
}

static Expr responseOf(NodeContext &node, Expr x) {
  return node.real("bias", 1) + (node.real("alpha", 1) * nearbySums(node, x * x));
}

static Expr dampingOf(NodeContext &node, Expr response) {
  double beta = node.real("beta", 0.5);
  Expr root = apply<SqrtOp>(response);
  if (beta == 0.5 || beta == 0.75)
    return 1 / (beta == 0.5 ? root : root * apply<SqrtOp>(root));
  return apply<PowOp>(response, -beta);
}

static Expr singleInput(NodeContext &node, size_t index) {
  return imageInput(node, index).to(node.builder.getF32Type());
}

static void convertResponseNormGradient(NodeContext &node) {
  Expr dy = singleInput(node, 0);
  Expr x = singleInput(node, 1);
  Expr response = responseOf(node, x);
  double slope = 2 * node.real("alpha", 1) * node.real("beta", 0.5);
  Expr dx = (dy * dampingOf(node, response)) -
            (slope * x * nearbySums(node, dy * singleInput(node, 2) / response));
  node.output(dx.to(node.input(0).element()));
}

void addNormalizationOps(ConverterTable &table) {
  table.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", convertBatchNorm);
  table.add("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
            convertBatchNormGradient);
  table.add("BatchNormWithGlobalNormalization", convertGlobalNorm);
  table.add("LRN", [](NodeContext &node) {
    Expr x = singleInput(node, 0);
    node.output((x * dampingOf(node, responseOf(node, x))).to(node.input(0).element()));
  });
  table.add("LRNGrad", convertResponseNormGradient);
}

} // namespace dtf::import::tensorflow
