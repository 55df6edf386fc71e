// Resizing images, and warping them.

#include "Layout.h"
#include "SparseTensors.h"

#include <numbers>

using namespace mlir;

namespace dtf::import::tensorflow {

/// How many of `size` inputs lie between two of `count` outputs.
static Expr scaleOf(NodeContext &node, Expr size, Expr count) {
  Expr from = size.to(node.builder.getF32Type());
  Expr to = count.to(from.element());
  return node.flag("align_corners")
             ? to.compare(Comparison::Greater, 1).select((from - 1) / (to - 1), from / to)
             : from / to;
}

/// Where each output lies among the inputs, before any shift by half a pixel.
static Expr sourcesOf(NodeContext &node, Expr size, Expr count) {
  Expr outputs = node.builder.iota(count, node.builder.getF32Type());
  return (node.flag("half_pixel_centers") ? outputs + 0.5 : outputs) * scaleOf(node, size, count);
}

static Expr clampedIndices(Expr positions, Expr size) {
  return apply<MaximumOp>(apply<MinimumOp>(positions.wide(), size.wide() - 1), 0);
}

static Expr nearestOf(NodeContext &node, Expr size, Expr count) {
  Expr sources = sourcesOf(node, size, count);
  return clampedIndices(apply<FloorOp>(node.flag("align_corners") ? sources + 0.5 : sources), size);
}

namespace {

/// The two inputs that each output along an axis lies between, and the second one's weight.
struct Neighbours {
  Neighbours(NodeContext &node, int64_t axis, Expr size, Expr count) {
    Expr sources = sourcesOf(node, size, count) - (node.flag("half_pixel_centers") ? 0.5 : 0);
    lower = clampedIndices(apply<FloorOp>(sources), size);
    upper = clampedIndices(apply<CeilOp>(sources), size);
    weight = (sources - apply<FloorOp>(sources)).expandDims(axesBut(axis, 4));
  }

  Expr lower, upper, weight;
};

} // namespace

static Exprs sizeInput(NodeContext &node, size_t index = 1) {
  Exprs size = node.scalars(index);
  if (size.size() != 2)
    node.builder.fail("its size must have 2 elements, not ", size.size());
  node.check(apply<MinimumOp>(size[0], size[1]).compare(Comparison::Greater, 0),
             "the size must be positive:", {size[0], size[1]});
  return size;
}

static void convertBilinear(NodeContext &node) {
  Expr image = imageInput(node, 0).to(node.builder.getF32Type());
  Exprs size = sizeInput(node);
  for (int64_t axis : {2, 1}) {
    Neighbours near(node, axis, image.dim(axis), size[axis - 1]);
    Expr lower = image.gather(near.lower, axis);
    image = lower + ((image.gather(near.upper, axis) - lower) * near.weight);
  }
  node.output(image);
}

static void convertBilinearGradient(NodeContext &node) {
  Expr gradient = imageInput(node, 0);
  Expr image = imageInput(node, 1);
  for (int64_t axis : {1, 2}) {
    Expr size = image.dim(axis);
    Neighbours near(node, axis, size, gradient.dim(axis));
    gradient = (gradient * (1 - near.weight)).ungather(near.lower, axis, size) +
               (gradient * near.weight).ungather(near.upper, axis, size);
  }
  node.output(gradient.to(image.element()));
}

static void convertNearest(NodeContext &node) {
  Expr image = imageInput(node, 0);
  Exprs size = sizeInput(node);
  for (int64_t axis : {2, 1})
    image = node.node.op() == "ResizeNearestNeighbor"
                ? image.gather(nearestOf(node, image.dim(axis), size[axis - 1]), axis)
                : image.ungather(nearestOf(node, size[axis - 1], image.dim(axis)), axis,
                                 size[axis - 1]);
  node.output(image);
}

/// Keys' cubic, at a distance of up to 2.
static Expr cubicAt(Expr distance, double a) {
  Expr near = (((((a + 2) * distance) - (a + 3)) * distance) * distance) + 1;
  Expr far = (((((a * distance) - (5 * a)) * distance) + (8 * a)) * distance) - (4 * a);
  return distance.compare(Comparison::LessEqual, 1).select(near, far);
}

/// The four inputs of each output along an axis, and their weights.
static SmallVector<std::pair<Expr, Expr>> cubicTaps(NodeContext &node, int64_t axis, Expr size,
                                                    Expr count) {
  bool isCentred = node.flag("half_pixel_centers");
  Expr sources = sourcesOf(node, size, count) - (isCentred ? 0.5 : 0);
  Expr floor = apply<FloorOp>(sources);
  // TensorFlow looks the weights up in a table.
  Expr fraction = apply<RoundOp>((sources - floor) * 1024) / 1024;
  SmallVector<std::pair<Expr, Expr>> taps;
  Expr total = fraction.like(0);
  for (int offset : {-1, 0, 1, 2}) {
    Expr indices = clampedIndices(floor + offset, size);
    Expr weight = cubicAt(apply<AbsOp>(fraction - offset), isCentred ? -0.5 : -0.75);
    if (isCentred)
      weight = zeroUnless(indices.compare(Comparison::Equal, (floor + offset).wide()), weight);
    total = total + weight;
    taps.emplace_back(indices, weight);
  }
  for (Expr &weight : llvm::make_second_range(taps))
    weight = (isCentred ? weight / total : weight).expandDims(axesBut(axis, 4));
  return taps;
}

static void convertBicubic(NodeContext &node) {
  Expr image = imageInput(node, 0).to(node.builder.getF32Type());
  Exprs size = sizeInput(node);
  for (int64_t axis : {1, 2}) {
    Expr sum = image.like(0);
    for (auto [indices, weight] : cubicTaps(node, axis, image.dim(axis), size[axis - 1]))
      sum = sum + (image.gather(indices, axis) * weight);
    image = sum;
  }
  node.output(image);
}

static void convertBicubicGradient(NodeContext &node) {
  Expr gradient = imageInput(node, 0), image = imageInput(node, 1);
  for (int64_t axis : {1, 2}) {
    Expr sum = gradient.like(0);
    for (auto [indices, weight] : cubicTaps(node, axis, image.dim(axis), gradient.dim(axis)))
      sum = sum + (gradient * weight).ungather(indices, axis, image.dim(axis));
    gradient = sum;
  }
  node.output(gradient.to(image.element()));
}

/// `weights` has a row for each output along `axis`, and a column for each input.
static Expr weighted(Expr image, int64_t axis, Expr weights, bool isTransposed = false) {
  Exprs shape = image.shape();
  Expr rows = axis == 1 ? image.reshape({shape[0], shape[1], image.count({2, 3})})
                        : image.reshape({image.count({0, 1}), shape[2], shape[3]});
  shape[axis] = weights.dim(isTransposed);
  return image.builder().make<MatmulOp>(weights, rows, isTransposed, false).reshape(shape);
}

static void convertArea(NodeContext &node) {
  Expr image = imageInput(node, 0).to(node.builder.getF32Type());
  Exprs size = sizeInput(node);
  for (int64_t axis : {1, 2}) {
    Expr inputs = node.builder.iota(image.dim(axis), image.element());
    Expr scale = scaleOf(node, image.dim(axis), size[axis - 1]);
    Expr outputs = node.builder.iota(size[axis - 1], image.element()).expandDims(1);
    // The last input goes on beyond the edge.
    Expr isLast = inputs.compare(Comparison::Equal, (image.dim(axis) - 1).to(image.element()));
    Expr overlap =
        apply<MinimumOp>((outputs + 1) * scale, isLast.select(scale.like(HUGE_VAL), inputs + 1)) -
        apply<MaximumOp>(outputs * scale, inputs);
    image = weighted(image, axis, apply<MaximumOp>(overlap, 0) / scale);
  }
  node.output(image);
}

static Expr filterAt(NodeContext &node, Expr distance) {
  std::string kind = node.node.attribute("kernel_type") ? node.text("kernel_type") : "lanczos3";
  auto within = [&](double radius, Expr value) {
    return zeroUnless(distance.compare(Comparison::Less, radius), value);
  };
  if (kind == "lanczos1" || kind == "lanczos3" || kind == "lanczos5") {
    double radius = kind.back() - '0';
    Expr angle = distance * std::numbers::pi;
    Expr value = radius * apply<SinOp>(angle) * apply<SinOp>(angle / radius) / (angle * angle);
    return within(radius,
                  distance.compare(Comparison::LessEqual, 1e-3).select(value.like(1), value));
  }
  if (kind == "gaussian")
    return within(1.5, apply<ExpOp>(-2 * distance * distance));
  if (kind == "box")
    return (apply<SignOp>(0.5 - distance) + 1) / 2;
  if (kind == "triangle")
    return within(1, 1 - distance);
  if (kind == "keyscubic")
    return within(2, cubicAt(distance, -0.5));
  if (kind != "mitchellcubic")
    node.builder.fail("there is no kernel '", kind, "'");
  Expr near = (((7.0 / 6 * distance) - 2) * distance * distance) + (8.0 / 9);
  Expr far = (((((-7.0 / 18 * distance) + 2) * distance) - (10.0 / 3)) * distance) + (16.0 / 9);
  return within(2, distance.compare(Comparison::Less, 1).select(near, far));
}

/// The scales and the translations are inputs 2 and 3.
static Expr filterWeights(NodeContext &node, int64_t axis, Expr size, Expr count) {
  ExprBuilder &builder = node.builder;
  Expr scale = node.input(2).gather(builder.integer(axis - 1));
  Expr shift = node.input(3).gather(builder.integer(axis - 1));
  node.check(scale.compare(Comparison::Greater, 0), "a scale cannot be", scale);
  Expr stride = 1 / scale;
  Expr centres = ((builder.iota(count, scale.element()) + 0.5) * stride) - (stride * shift);
  centres = centres.expandDims(1);
  Expr distance = apply<AbsOp>(builder.iota(size, scale.element()) + 0.5 - centres);
  Expr weights = filterAt(
      node, node.flag("antialias", true) ? distance * (1 / apply<MaximumOp>(stride, 1)) : distance);
  Expr total = weights.reduce(Reduction::Sum, 1, true);
  Expr isInside = apply<AndOp>(centres.compare(Comparison::GreaterEqual, 0),
                               centres.compare(Comparison::LessEqual, size.to(scale.element())));
  return zeroUnless(apply<AndOp>(isInside, total.compare(Comparison::NotEqual, 0)),
                    weights / total);
}

static void convertScaleAndTranslate(NodeContext &node) {
  Expr image = imageInput(node, 0).to(node.builder.getF32Type());
  bool isGradient = node.node.op() == "ScaleAndTranslateGrad";
  Exprs size = isGradient ? Exprs(llvm::drop_begin(imageInput(node, 1).shape())) : sizeInput(node);
  for (int64_t axis : {1, 2}) {
    Expr own = image.dim(axis), other = size[axis - 1].wide();
    image = weighted(image, axis,
                     isGradient ? filterWeights(node, axis, other, own)
                                : filterWeights(node, axis, own, other),
                     isGradient);
  }
  node.output(image);
}

/// Brings a coordinate that is outside the image in, as the fill mode says.
static Expr filledIn(NodeContext &node, Expr place, Expr size) {
  std::string mode = node.text("fill_mode");
  if (mode.empty() || mode == "CONSTANT")
    return place;
  if (mode != "REFLECT" && mode != "WRAP" && mode != "NEAREST")
    node.builder.fail("there is no fill mode '", mode, "'");
  Expr length = size.to(place.element());
  Expr isBefore = place.compare(Comparison::Less, 0);
  if (mode != "NEAREST") {
    Expr period = mode == "REFLECT" ? 2 * length : apply<MaximumOp>(length - 1, 1);
    Expr turns = apply<FloorOp>(apply<AbsOp>(place) / period) * period;
    Expr before = place + turns, beyond = place - turns;
    if (mode == "REFLECT") {
      before = before.compare(Comparison::Less, -length).select(before + period, -before - 1);
      beyond = beyond.compare(Comparison::Less, length).select(beyond, period - beyond - 1);
    } else {
      Expr wraps = apply<FloorOp>(apply<AbsOp>(place) / period);
      before = place + (length * (wraps + 1));
      beyond = place - (length * wraps);
    }
    place = isBefore.select(before,
                            place.compare(Comparison::Greater, length - 1).select(beyond, place));
  }
  return apply<MaximumOp>(apply<MinimumOp>(place, length - 1), 0);
}

static void convertProjection(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr image = imageInput(node, 0);
  Expr transforms = withSize(rankedInput(node, 1, 2, "the transforms"), 1, 8);
  Exprs size = sizeInput(node, 2);
  Type single = transforms.element();
  Expr fill = node.numInputs() > 3 ? node.input(3).to(image.element()) : image.like(0);
  Expr rows = builder.iota(size[0], single).expandDims(1), columns = builder.iota(size[1], single);
  auto entry = [&](int index) { return columnOf(transforms, index).expandDims({1, 2}); };
  auto form = [&](int first) { return (entry(first) * columns) + (entry(first + 1) * rows); };
  Expr depth = form(6) + 1;
  Expr x = filledIn(node, (form(0) + entry(2)) / depth, image.dim(2));
  Expr y = filledIn(node, (form(3) + entry(5)) / depth, image.dim(1));

  Expr pixels = image.reshape({image.dim(0), image.count({1, 2}), image.dim(3)});
  auto at = [&](Expr row, Expr column) {
    Expr down = clampedIndices(row, image.dim(1)), across = clampedIndices(column, image.dim(2));
    Expr isInside = apply<AndOp>(down.to(single).compare(Comparison::Equal, row),
                                 across.to(single).compare(Comparison::Equal, column));
    Expr places = ((down * image.dim(2)) + across).broadcast({image.dim(0), size[0], size[1]});
    return isInside.expandDims(3).select(pixels.gather(places, 1, 1), fill);
  };
  Expr warped;
  if (node.text("interpolation") == "NEAREST") {
    auto nearest = [](Expr v) { return apply<SignOp>(v) * apply<FloorOp>(apply<AbsOp>(v) + 0.5); };
    warped = at(nearest(y), nearest(x));
  } else {
    auto blend = [&](Expr place, function_ref<Expr(Expr)> valueAt) {
      Expr floor = apply<FloorOp>(place);
      Expr first = valueAt(floor).to(single) * (floor + 1 - place).expandDims(3);
      return first + (valueAt(floor + 1).to(single) * (place - floor).expandDims(3));
    };
    warped =
        blend(y, [&](Expr row) { return blend(x, [&](Expr column) { return at(row, column); }); });
  }
  node.output(
      depth.compare(Comparison::Equal, 0).expandDims(3).select(fill, warped.to(image.element())));
}

void addResizeOps(ConverterTable &table) {
  table.add("ResizeBilinear", convertBilinear);
  table.add("ResizeBilinearGrad", convertBilinearGradient);
  table.add("ResizeNearestNeighbor ResizeNearestNeighborGrad", convertNearest);
  table.add("ResizeBicubic", convertBicubic);
  table.add("ResizeBicubicGrad", convertBicubicGradient);
  table.add("ResizeArea", convertArea);
  table.add("ScaleAndTranslate ScaleAndTranslateGrad", convertScaleAndTranslate);
  table.add("ImageProjectiveTransformV2 ImageProjectiveTransformV3", convertProjection);
}

} // namespace dtf::import::tensorflow
