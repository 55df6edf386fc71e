// Convolutions, pools, and their gradients.

#include "Layout.h"

using namespace mlir;

namespace dtf::import::tensorflow {

using Numbers = SmallVector<int64_t>;

static std::array<int64_t, 2> spatial(NodeContext &node, Numbers numbers, StringRef what) {
  numbers = channelsLast(node, numbers, what);
  if (numbers[0] != 1 || numbers[3] != 1)
    node.builder.fail("its ", what, " must be 1 along the batch and the channels");
  return {numbers[1], numbers[2]};
}

static Window windowOf(NodeContext &node, const Numbers &strides,
                       const Numbers &size = {1, 1, 1, 1}) {
  Window window{spatial(node, size, "window"), spatial(node, strides, "strides")};
  if (node.node.attribute("dilations"))
    window.dilations = spatial(node, node.integers("dilations"), "dilations");
  std::string padding = node.text("padding");
  window.isSame = padding == "SAME";
  if (padding == "EXPLICIT") {
    Numbers widths = node.integers("explicit_paddings");
    if (widths.size() != 8)
      node.builder.fail("its explicit paddings must have 8 elements, not ", widths.size());
    std::copy_n(widths.begin() + (hasChannelsFirst(node) ? 4 : 2), 4, window.padding.begin());
  } else if (!window.isSame && padding != "VALID") {
    node.builder.fail("its padding must be SAME, VALID or EXPLICIT, not '", padding, "'");
  }
  if (Status status = window.check(); !status.ok())
    node.builder.fail(status.message());
  return window;
}

static bool isDepthwise(NodeContext &node) {
  return StringRef(node.node.op()).starts_with("Depthwise");
}

/// A depthwise filter has its channels and their multiples apart. In dtf, they are groups of one.
static Exprs filterShapeOf(NodeContext &node, const Exprs &shape) {
  if (shape.size() != 4)
    node.builder.fail("its filter must have rank 4, not ", shape.size());
  return isDepthwise(node) ? Exprs{shape[0], shape[1], shape[2].like(1), shape[2] * shape[3]}
                           : shape;
}

static void checkDepthwise(NodeContext &node, Expr channels, Expr filterChannels) {
  if (isDepthwise(node))
    node.check(channels.wide().compare(Comparison::Equal, filterChannels.wide()),
               "the image and the filter differ in their channels:", {channels, filterChannels});
}

static Expr filterInput(NodeContext &node, Expr channels) {
  Expr given = node.input(1);
  Expr filter = given.reshape(filterShapeOf(node, given.shape()));
  checkDepthwise(node, channels, given.dim(2));
  return filter;
}

static void convertConv(NodeContext &node) {
  Expr image = imageInput(node, 0);
  outputImage(node, node.builder.make<ConvOp>(image, filterInput(node, image.dim(3)),
                                              windowOf(node, node.integers("strides"))));
}

static void convertImageGradient(NodeContext &node) {
  Expr gradient = imageInput(node, 2);
  Exprs shape = node.scalars(0);
  if (shape.size() == 2 && node.input(1).rank() == 4)
    shape = {gradient.dim(0), shape[0], shape[1], node.input(1).dim(2)};
  else
    shape = channelsLast(node, shape, "input sizes");
  outputImage(node, convTranspose(gradient, filterInput(node, shape[3]), shape,
                                  windowOf(node, node.integers("strides"))));
}

static void convertFilterGradient(NodeContext &node) {
  Expr image = imageInput(node, 0);
  Exprs shape = node.scalars(1);
  Expr filter = convFilter(image, imageInput(node, 2), filterShapeOf(node, shape),
                           windowOf(node, node.integers("strides")));
  checkDepthwise(node, image.dim(3), shape[2]);
  node.output(filter.reshape(shape));
}

/// The second versions of the pools have these as their last two inputs.
static std::pair<Numbers, Numbers> sizeAndStrides(NodeContext &node) {
  if (!StringRef(node.node.op()).ends_with("V2"))
    return {node.integers("ksize"), node.integers("strides")};
  size_t last = std::max<size_t>(node.numInputs(), 3) - 1;
  return {node.constants(last - 1), node.constants(last)};
}

static Window poolWindowOf(NodeContext &node) {
  auto [size, strides] = sizeAndStrides(node);
  return windowOf(node, strides, size);
}

static void convertMaxPool(NodeContext &node) {
  Expr image = imageInput(node, 0);
  auto [size, strides] = sizeAndStrides(node);
  int64_t depth = channelsLast(node, size, "window")[3];
  if (depth <= 1 || size != strides || llvm::count(size, 1) != 3)
    return outputImage(node, pool(Reduction::Max, image, {}, poolWindowOf(node)));
  // TensorFlow also pools groups of channels.
  Exprs shape = image.shape();
  shape.push_back(node.builder.integer(depth));
  shape[3] = shape[3] / shape[4];
  outputImage(node, image.reshape(shape).reduce(Reduction::Max, 4));
}

/// The first element of the image that each position counts from.
static Expr originOfPositions(NodeContext &node, Expr image) {
  if (node.flag("include_batch_in_index"))
    return node.builder.integer(0);
  return (node.builder.iota(image.dim(0), node.builder.getI64Type()) * image.count({1, 2, 3}))
      .expandDims({1, 2, 3});
}

static void convertMaxPoolWithPositions(NodeContext &node) {
  Expr image = imageInput(node, 0);
  Window window = poolWindowOf(node);
  Type exact = node.builder.getF64Type();
  Expr positions =
      pool(Reduction::Max, image.positions().to(exact), image.to(exact), window).wide();
  node.output(pool(Reduction::Max, image, {}, window));
  node.output(
      (positions - originOfPositions(node, image)).to(node.element("Targmax", tf::DT_INT64)));
}

void addWindowOps(ConverterTable &table) {
  table.add("MaxPoolWithArgmax", convertMaxPoolWithPositions);
  table.add("MaxPoolGradWithArgmax", [](NodeContext &node) {
    Expr image = imageInput(node, 0), gradient = imageInput(node, 1);
    Expr positions = imageInput(node, 2).wide() + originOfPositions(node, image);
    node.output(gradient.ungather(positions, 0, image.count()).reshape(image.shape()));
  });
  table.add("Conv2D DepthwiseConv2dNative", convertConv);
  table.add("Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput", convertImageGradient);
  table.add("Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", convertFilterGradient);
  table.add("MaxPool MaxPoolV2", convertMaxPool);
  table.add("MaxPoolGrad MaxPoolGradV2", [](NodeContext &node) {
    Expr image = imageInput(node, 0);
    outputImage(node, unpool(Reduction::Max, imageInput(node, 2), image, image.shape(),
                             poolWindowOf(node)));
  });
  table.add("MaxPoolGradGrad MaxPoolGradGradV2", [](NodeContext &node) {
    Expr image = imageInput(node, 0);
    outputImage(node, pool(Reduction::Max, imageInput(node, 2), image, poolWindowOf(node)));
  });
  table.add("AvgPool", [](NodeContext &node) {
    outputImage(node, pool(Reduction::Mean, imageInput(node, 0), {}, poolWindowOf(node)));
  });
  table.add("AvgPoolGrad", [](NodeContext &node) {
    Exprs shape = channelsLast(node, Exprs(node.scalars(0)), "input shape");
    outputImage(node, unpool(Reduction::Mean, imageInput(node, 1), {}, shape, poolWindowOf(node)));
  });
}

} // namespace dtf::import::tensorflow
