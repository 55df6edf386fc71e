// What detectors do with boxes: suppressing those that overlap, and cutting them out of images.

#include "Operands.h"
#include "Repeat.h"
#include "SparseTensors.h"

#include <cfloat>

using namespace mlir;

namespace dtf::import::tensorflow {

using namespace operands;

static void convertSuppression(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Type single = builder.getF32Type();
  // Each version has one more of these as an input.
  auto setting = [&](size_t index, double fallback) {
    return index < node.numInputs() ? ofRank(node, index, 0).to(single)
                                    : builder.scalar(single, fallback);
  };
  Expr boxes = ofRank(node, 0, 2).to(single);
  Expr scores = ofRank(node, 1, 1);
  Expr count = ofRank(node, 2, 0).wide();
  Expr overlap = setting(3, node.real("iou_threshold", 0.5));
  Expr threshold = setting(4, -FLT_MAX);
  RankedTensorType type = integersOf(node, {kOpen});
  auto op = builder.emit<NonMaxSuppressionOp>(type, type.clone(single), boxes, scores.to(single),
                                              count, overlap, threshold, setting(5, 0));
  Expr picked = builder(op.getPicked()).to(builder.getI32Type());
  auto padded = [&](Expr x) {
    return node.flag("pad_to_max_output_size")
               ? concat({x, x.like(0).broadcast(count - x.dim(0))}, 0).reshape(count)
               : x;
  };
  node.output(padded(picked));
  if (node.node.op() == "NonMaxSuppressionV5")
    node.output(padded(builder(op.getPickedScores()).to(scores.element())));
  if (node.node.op() == "NonMaxSuppressionV4" || node.node.op() == "NonMaxSuppressionV5")
    node.output(picked.dim(0).to(builder.getI32Type()));
}

/// Suppresses within each class of each image, and then keeps each image's best of all classes.
static void convertCombinedSuppression(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr boxes = withSize(ofRank(node, 0, 4), 3, 4), scores = ofRank(node, 1, 3);
  Expr perClass = ofRank(node, 2, 0).wide(), total = ofRank(node, 3, 0).wide();
  Expr overlap = ofRank(node, 4, 0), threshold = ofRank(node, 5, 0);
  node.check(apply<MinimumOp>(perClass, total).compare(Comparison::Greater, 0),
             "the counts must be positive:", {perClass, total});
  Expr images = scores.dim(0), classes = scores.dim(2), forms = boxes.dim(2);
  if (node.flag("pad_per_class"))
    total = apply<MinimumOp>(total, perClass * classes);
  Expr room = apply<MinimumOp>(afterChecks(node, perClass), scores.dim(1));
  // Each image's row has enough places for the best to be taken from.
  Expr width = apply<MaximumOp>(room * classes, total);
  Expr boxRows =
      boxes.transpose({0, 2, 1, 3}).reshape({images * forms, boxes.dim(1), boxes.dim(3)});
  Expr scoreRows = scores.transpose({0, 2, 1}).reshape({images * classes, scores.dim(1)});

  Exprs none{scores.like(-HUGE_VAL).broadcast(images * width),
             scores.like(0).broadcast({images * width, boxes.dim(3)})};
  Exprs found = repeat(node, images * classes, none, [&](Expr turn, const Exprs &before) {
    Expr image = turn / classes, label = turn - (image * classes);
    Expr own = boxRows.gather((image * forms) + apply<MinimumOp>(label, forms - 1));
    RankedTensorType type = integersOf(node, {kOpen});
    auto op = builder.emit<NonMaxSuppressionOp>(type, type.clone(scores.element()), own,
                                                scoreRows.gather(turn), room, overlap, threshold,
                                                scores.like(0));
    Expr picked = builder(op.getPicked());
    Expr places = picked.positions() + ((image * width) + (label * room));
    return Exprs{before[0].scatter(Combining::Replace, places, builder(op.getPickedScores())),
                 before[1].scatter(Combining::Replace, places, own.gather(picked))};
  });
  Expr all = found[0].reshape({images, width});
  Expr best = builder.make<TopKOp>(all, total).reshape({images, total});
  Expr bestScores = all.gather(best, 1, 1);
  Expr isReal = bestScores.compare(Comparison::Greater, -HUGE_VAL);
  Expr bestBoxes = found[1].reshape({images, width, boxes.dim(3)}).gather(best, 1, 1);
  node.output(node.flag("clip_boxes", true) ? apply<MaximumOp>(apply<MinimumOp>(bestBoxes, 1), 0)
                                            : bestBoxes);
  node.output(zeroUnless(isReal, bestScores));
  node.output(zeroUnless(isReal, best / apply<MaximumOp>(room, 1)).to(scores.element()));
  node.output(isReal.to(builder.getI32Type()).reduce(Reduction::Sum, 1));
}

namespace {

/// Where the pixels of each crop lie along one axis of the image. Its tensors broadcast to
/// [boxes, height, width].
struct CropAxis {
  /// TensorFlow rounds in another order for the boxes' gradient, which decides whether a pixel at
  /// the very edge is inside.
  CropAxis(Expr boxes, int64_t axis, Expr size, Expr count, bool dividesFirst) {
    ExprBuilder &builder = boxes.builder();
    auto edge = [&](int64_t column) {
      return boxes.sliceAlong(1, builder.integer(column), builder.integer(1)).expandDims(2);
    };
    Expr begin = edge(axis - 1), end = edge(axis + 1);
    Expr steps = builder.iota(count, boxes.element()).expandDims(axesBut(axis, 3));
    Expr gaps = (count - 1).to(boxes.element());
    Expr isSpread = gaps.compare(Comparison::Greater, 0);
    last = (size - 1).to(boxes.element());
    share = isSpread.select(steps / gaps, steps.like(0.5));
    Expr extent = end - begin;
    Expr stride = dividesFirst ? extent * (last / gaps) : extent * last / gaps;
    Expr place = isSpread.select((begin * last) + (steps * stride), (begin + end) * 0.5 * last);
    isInside = apply<AndOp>(place.compare(Comparison::GreaterEqual, 0),
                            place.compare(Comparison::LessEqual, last));
    place = zeroUnless(isInside, place);
    Expr floor = apply<FloorOp>(place);
    weight = place - floor;
    neighbours = {floor.wide(), apply<CeilOp>(place).wide()};
    nearest = weight.compare(Comparison::Less, 0.5).select(neighbours[0], neighbours[1]);
  }

  /// `share` is how far through its box a pixel is, and `weight` is that of its second neighbour.
  Expr last, share, isInside, weight, nearest;
  std::array<Expr, 2> neighbours;
};

class Crops {
public:
  /// The boxes are input `first`, and their images' numbers the next.
  Crops(NodeContext &node, size_t first, const Exprs &image, Expr height, Expr width,
        bool dividesFirst = false)
      : image(image), boxes(ofRank(node, first, 2)), owners(ofRank(node, first + 1, 1).wide()),
        y(boxes, 1, image[1], height, dividesFirst), x(boxes, 2, image[2], width, dividesFirst) {
    std::string method = node.text("method");
    isNearest = method == "nearest";
    if (!isNearest && !method.empty() && method != "bilinear")
      node.builder.fail("its method must be 'bilinear' or 'nearest', not '", method, "'");
    node.check(
        apply<AndOp>(boxes.dim(1).compare(Comparison::Equal, 4),
                     boxes.dim(0).compare(Comparison::Equal, owners.dim(0))),
        "each box needs 4 numbers and an index, but the boxes, their numbers and the indices "
        "are",
        {boxes.dim(0), boxes.dim(1), owners.dim(0)});
    node.check(apply<MinimumOp>(height, width).compare(Comparison::Greater, 0),
               "the size of a crop must be positive:", {height, width});
    node.check(apply<AbsOp>(boxes).compare(Comparison::LessEqual, FLT_MAX),
               "a box is not finite:", boxes);
    node.checkIndices(owners, image[0], "a box's image");
  }

  /// Numbers among the pixels of all images.
  Expr pixelsAt(Expr row, Expr column) const {
    return (((owners.expandDims({1, 2}) * image[1]) + row) * image[2]) + column;
  }
  Expr corner(int row, int column) const {
    return pixelsAt(y.neighbours[row], x.neighbours[column]);
  }
  Exprs flatShape() const { return {image[0] * image[1] * image[2], image[3]}; }
  Expr isInside() const { return apply<AndOp>(y.isInside, x.isInside).expandDims(3); }

  Exprs image;
  Expr boxes, owners;
  CropAxis y, x;
  bool isNearest;
};

} // namespace

static Exprs sizesOf(NodeContext &node, size_t index, size_t count) {
  Exprs sizes = llvm::map_to_vector(node.scalars(index), std::mem_fn(&Expr::wide));
  if (sizes.size() != count)
    node.builder.fail("input ", index, " must have ", count, " elements, not ", sizes.size());
  return sizes;
}

static Expr between(Expr first, Expr second, const CropAxis &axis) {
  return first + ((second - first) * axis.weight.expandDims(3));
}

static void convertCrop(NodeContext &node) {
  Expr image = ofRank(node, 0, 4);
  Exprs size = sizesOf(node, 3, 2);
  Crops crops(node, 1, image.shape(), size[0], size[1]);
  Expr pixels = image.reshape(crops.flatShape());
  auto at = [&](Expr numbers) { return pixels.gather(numbers).to(crops.boxes.element()); };
  auto alongRow = [&](int row) {
    Expr left = at(crops.corner(row, 0));
    return between(left, at(crops.corner(row, 1)), crops.x);
  };
  Expr values =
      crops.isNearest ? at(crops.pixelsAt(crops.y.nearest, crops.x.nearest)) : alongRow(0);
  if (!crops.isNearest)
    values = between(values, alongRow(1), crops.y);
  node.output(crops.isInside().select(values, values.like(node.real("extrapolation_value", 0))));
}

static void convertCropImageGradient(NodeContext &node) {
  Expr gradient = ofRank(node, 0, 4);
  Crops crops(node, 1, sizesOf(node, 3, 4), gradient.dim(1), gradient.dim(2));
  gradient = zeroUnless(crops.isInside(), gradient);
  Expr sum = gradient.like(0).broadcast(crops.flatShape());
  auto weightOf = [](const CropAxis &axis, int neighbour) {
    return (neighbour == 0 ? 1 - axis.weight : axis.weight).expandDims(3);
  };
  if (crops.isNearest) {
    sum = sum.scatter(Combining::Add, crops.pixelsAt(crops.y.nearest, crops.x.nearest), gradient);
  } else {
    for (int row : {0, 1}) {
      for (int column : {0, 1}) {
        Expr part = gradient * weightOf(crops.y, row);
        part = part * weightOf(crops.x, column);
        sum = sum.scatter(Combining::Add, crops.corner(row, column), part);
      }
    }
  }
  node.output(sum.reshape(crops.image).to(node.element("T")));
}

static void convertCropBoxesGradient(NodeContext &node) {
  Expr gradient = ofRank(node, 0, 4);
  Expr image = ofRank(node, 1, 4);
  Crops crops(node, 2, image.shape(), gradient.dim(1), gradient.dim(2), /*dividesFirst=*/true);
  Expr pixels = image.reshape(crops.flatShape());
  Exprs at;
  for (int corner : {0, 1, 2, 3})
    at.push_back(pixels.gather(crops.corner(corner / 2, corner % 2)).to(gradient.element()));
  SmallVector<Value> edges(4);
  for (int axis : {0, 1}) {
    const CropAxis &own = axis == 0 ? crops.y : crops.x;
    Expr slope = axis == 0 ? between(at[2] - at[0], at[3] - at[1], crops.x)
                           : between(at[1] - at[0], at[3] - at[2], crops.y);
    Expr ofPlace =
        zeroUnless(crops.isInside(), gradient * slope).reduce(Reduction::Sum, 3) * own.last;
    edges[axis] = (ofPlace * (1 - own.share)).reduce(Reduction::Sum, {1, 2});
    edges[axis + 2] = (ofPlace * own.share).reduce(Reduction::Sum, {1, 2});
  }
  node.output(node.builder.make<PackOp>(edges, 1));
}

void addBoxOps(ConverterTable &table) {
  table.add("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
            "NonMaxSuppressionV5",
            convertSuppression);
  table.add("CombinedNonMaxSuppression", convertCombinedSuppression);
  table.add("CropAndResize", convertCrop);
  table.add("CropAndResizeGradImage", convertCropImageGradient);
  table.add("CropAndResizeGradBoxes", convertCropBoxesGradient);
}

} // namespace dtf::import::tensorflow
