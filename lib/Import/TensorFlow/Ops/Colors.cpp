// Hue, saturation and contrast.

#include "Operands.h"
#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// The three channels, each with a last axis of 1. 16-bit floats are computed in f32.
static Exprs channelsInput(NodeContext &node) {
  Expr image = operands::ofLeastRank(node, 0, 1);
  int64_t last = image.rank() - 1;
  image = withSize(image.element().isF64() ? image : image.to(node.builder.getF32Type()), last, 3);
  return llvm::map_to_vector(llvm::seq(3), [&](int channel) {
    return image.sliceAlong(last, node.builder.integer(channel), node.builder.integer(1));
  });
}

/// The hue, from 0 to 1, the largest channel, and how far that is above the smallest.
static Exprs hueAndRange(const Exprs &rgb) {
  Expr most = apply<MaximumOp>(apply<MaximumOp>(rgb[0], rgb[1]), rgb[2]);
  Expr range = most - apply<MinimumOp>(apply<MinimumOp>(rgb[0], rgb[1]), rgb[2]);
  auto around = [&](int channel) {
    return ((rgb[(channel + 1) % 3] - rgb[(channel + 2) % 3]) / (range * 6)) + (channel / 3.0);
  };
  Expr hue =
      rgb[0]
          .compare(Comparison::Equal, most)
          .select(around(0), rgb[1].compare(Comparison::Equal, most).select(around(1), around(2)));
  hue = zeroUnless(range.compare(Comparison::Greater, 0), hue);
  return {hue.compare(Comparison::Less, 0).select(hue + 1, hue), most, range};
}

static Expr saturationOf(Expr most, Expr range) {
  return zeroUnless(most.compare(Comparison::Greater, 0), range / most);
}

static Expr withinUnit(Expr x) { return apply<MaximumOp>(apply<MinimumOp>(x, 1), 0); }

static void outputChannels(NodeContext &node, const Exprs &channels) {
  node.output(concat(channels, channels[0].rank() - 1).to(node.input(0).element()));
}

static void outputRgb(NodeContext &node, Expr hue, Expr most, Expr range) {
  Expr sixths = hue * 6;
  Exprs shares{apply<AbsOp>(sixths - 3) - 1, 2 - apply<AbsOp>(sixths - 2),
               2 - apply<AbsOp>(sixths - 4)};
  for (Expr &share : shares)
    share = most - (range * (1 - withinUnit(share)));
  outputChannels(node, shares);
}

void addColorOps(ConverterTable &table) {
  table.add("RGBToHSV", [](NodeContext &node) {
    Exprs found = hueAndRange(channelsInput(node));
    outputChannels(node, {found[0], saturationOf(found[1], found[2]), found[1]});
  });
  table.add("HSVToRGB", [](NodeContext &node) {
    Exprs hsv = channelsInput(node);
    outputRgb(node, hsv[0], hsv[2], hsv[1] * hsv[2]);
  });
  table.add("AdjustHue", [](NodeContext &node) {
    Exprs found = hueAndRange(channelsInput(node));
    Expr hue = found[0] + operands::ofRank(node, 1, 0).to(found[0].element());
    outputRgb(node, hue - apply<FloorOp>(hue), found[1], found[2]);
  });
  table.add("AdjustSaturation", [](NodeContext &node) {
    Exprs found = hueAndRange(channelsInput(node));
    Expr scale = operands::ofRank(node, 1, 0).to(found[0].element());
    outputRgb(node, found[0], found[1],
              withinUnit(saturationOf(found[1], found[2]) * scale) * found[1]);
  });
  table.add("AdjustContrastv2", [](NodeContext &node) {
    Expr factor = operands::ofRank(node, 1, 0);
    Expr image = operands::ofLeastRank(node, 0, 3).to(factor.element());
    Expr mean = image.reduce(Reduction::Mean, {image.rank() - 3, image.rank() - 2}, true);
    node.output((((image - mean) * factor) + mean).to(node.input(0).element()));
  });
}

} // namespace dtf::import::tensorflow
