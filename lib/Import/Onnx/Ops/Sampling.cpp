// Ops that read images at positions between their pixels, and that choose among boxes.

#include "../Regions.h"
#include "Formulas.h"
#include "Resize.h"

using namespace mlir;

namespace dtf::import::onnx {

namespace {

/// One input along one axis, and its weight.
struct Tap {
  Expr index, weight;
};
using Taps = SmallVector<Tap, 4>;

/// Calls `visit` for each choice of one tap along each axis, with its position in the flattened
/// axes.
void forEachCorner(ArrayRef<Taps> axes, ArrayRef<Expr> sizes, function_ref<void(Tap)> visit,
                   Tap sofar = {}) {
  if (axes.empty())
    return visit(sofar);
  for (const Tap &tap : axes.front())
    forEachCorner(axes.drop_front(), sizes.drop_front(), visit,
                  sofar.index
                      ? Tap{(sofar.index * sizes.front()) + tap.index, sofar.weight * tap.weight}
                      : tap);
}

Expr reflected(Expr x, Expr low, Expr span) {
  Expr turned = apply<FloorModOp>(x - low, span * 2);
  return low + zeroUnless(span.compare(Comparison::Greater, 0),
                          apply<MinimumOp>(turned, (span * 2) - turned));
}

Taps gridTaps(NodeContext &node, Expr coordinates, Expr size) {
  StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool alignsCorners = node.flag("align_corners"), isCubic = mode.ends_with("cubic");
  Expr length = size.to(coordinates.element());
  Expr low = length.like(alignsCorners ? 0 : -0.5), span = alignsCorners ? length - 1 : length;
  auto inside = [&](Expr x) {
    return clamp(padding == "reflection" ? reflected(x, low, span) : x, x.like(0), length - 1);
  };
  Expr place = low + ((coordinates + 1) / 2 * span);
  place = padding == "zeros" || isCubic ? place : inside(place);
  Expr first =
      mode == "nearest" ? apply<RoundOp>(place) : apply<FloorOp>(place) - (isCubic ? 1 : 0);
  Taps taps;
  for (int step = 0; step < (mode == "nearest" ? 1 : isCubic ? 4 : 2); ++step) {
    Expr own = first + step, distance = apply<AbsOp>(own - place);
    Expr weight = mode == "nearest" ? own.like(1)
                  : isCubic         ? cubicWeight(distance, -0.75)
                                    : 1 - distance;
    taps.push_back({clamp(inside(own).wide(), size.like(0), size - 1),
                    padding == "zeros" ? zeroUnless(isIndexBelow(own, length), weight) : weight});
  }
  return taps;
}

void convertGridSample(NodeContext &node) {
  Expr x = node.input(0), grid = widen(node.input(1, x.rank()));
  int64_t count = x.rank() - 2, last = x.rank() - 1;
  if (count < 1 || count > 3)
    node.refuse("a GridSample over ", count, " axes");
  Exprs sizes(ArrayRef(x.shape()).drop_front(2));
  // The grid names the last axis first.
  SmallVector<Taps> axes;
  for (int64_t axis = 0; axis < count; ++axis)
    axes.push_back(gridTaps(
        node, sliceOf(withSize(grid, last, count), last, count - 1 - axis, 1).squeeze(last),
        sizes[axis]));
  Expr pixels = regroup(x.moveAxes(1, 1, last), 1, count, x.count(axesFrom(2, x.rank())))
                    .to(grid.element()),
       sum;
  forEachCorner(axes, sizes, [&](Tap corner) {
    Expr term = pixels.gather(corner.index, 1, 1) * corner.weight.expandDims(last);
    sum = sum ? sum + term : term;
  });
  node.output(sum.moveAxes(last, 1, 1).to(x.element()));
}

void convertAffineGrid(NodeContext &node) {
  Expr theta = widen(node.input(0, 3));
  Exprs sizes = node.sizes(1);
  int64_t count = std::ssize(sizes) - 2;
  if (count != 2 && count != 3)
    node.builder.fail("its size must have 4 or 5 elements, not ", sizes.size());
  auto column = [&](int64_t index) {
    return sliceOf(theta, 2, index, 1).squeeze(2).expandDims(axesFrom(1, count + 1));
  };
  Expr grid = column(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    Expr length = sizes[axis + 2].to(theta.element()),
         places = node.builder.iota(sizes[axis + 2], theta.element());
    places = node.flag("align_corners") ? places * 2 / apply<MaximumOp>(length - 1, 1)
                                        : ((places * 2) + 1) / length;
    grid = grid + (along(places - 1, axis + 1, count + 2) * column(count - 1 - axis));
  }
  node.output(grid.to(node.input(0).element()));
}

/// The taps along one axis, [boxes, bins, samples]. A box with fewer samples has weights of 0.
Taps roiTaps(NodeContext &node, Expr from, Expr to, Expr size, int64_t bins, bool averages) {
  Expr bin = to - from, length = size.to(from.element());
  bool isCentered =
      node.opset >= 16 && node.choice("coordinate_transformation_mode",
                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  bin = (isCentered ? bin : apply<MaximumOp>(bin, 1)) / bins;
  bool isAdaptive = node.integer("sampling_ratio", 0) == 0;
  Expr count =
      isAdaptive ? apply<CeilOp>(bin) : bin.like(static_cast<double>(node.count("sampling_ratio")));
  Expr most = isAdaptive ? apply<MaximumOp>(count.reduceAll(Reduction::Max), 1).wide()
                         : converted(count, size.element());
  Expr samples = node.builder.iota(most, from.element());
  Expr places =
      from - (isCentered ? 0.5 : 0) +
      (bin * (node.builder.iota(node.builder.integer(bins), from.element()).expandDims(1) +
              ((samples + 0.5) / apply<MaximumOp>(count, 1))));
  Expr counts = both(places.compare(Comparison::GreaterEqual, -1),
                     places.compare(Comparison::LessEqual, length));
  if (averages)
    counts = both(counts, samples.compare(Comparison::Less, count));
  else if (isAdaptive)
    node.refuse("a RoiAlign that takes the maximum with no sampling_ratio");
  places = clamp(places, places.like(0), length - 1);
  Expr low = apply<FloorOp>(places),
       share = averages ? 1 / apply<MaximumOp>(count, 1) : count.like(1);
  return {
      {clamp(low.wide(), size.like(0), size - 1), zeroUnless(counts, (1 - (places - low)) * share)},
      {clamp(low.wide() + 1, size.like(0), size - 1), zeroUnless(counts, (places - low) * share)}};
}

void convertRoiAlign(NodeContext &node) {
  node.ignore("coordinate_transformation_mode");
  Expr x = widen(node.input(0, 4)), boxes = widen(node.input(1, 2)) * node.real("spatial_scale", 1);
  bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  auto side = [&](int64_t index) { return sliceOf(boxes, 1, index, 1).expandDims(2); };
  Expr images = checkedIndices(node, node.input(2, 1), x.dim(0)).expandDims({1, 2});
  SmallVector<Taps> axes{
      {{images, x.like(1)}},
      roiTaps(node, side(1), side(3), x.dim(2), node.count("output_height", 1), averages),
      roiTaps(node, side(0), side(2), x.dim(3), node.count("output_width", 1), averages)};
  for (auto [index, taps] : llvm::enumerate(axes))
    for (Tap &tap : taps)
      for (Expr *part : {&tap.index, &tap.weight})
        *part = part->rank() == 0 ? *part
                                  : part->expandDims(index == 2 ? Integers{1, 2} : Integers{3, 4});
  Expr pixels = x.moveAxes(1, 1, 3).reshape({x.count({0, 2, 3}), x.dim(1)}), all;
  forEachCorner(axes, {x.dim(0), x.dim(2), x.dim(3)}, [&](Tap corner) {
    Expr term = pixels.gather(corner.index) * corner.weight.expandDims(5);
    all = !all ? term : averages ? all + term : apply<MaximumOp>(all, term);
  });
  node.output(all.reduce(averages ? Reduction::Sum : Reduction::Max, {2, 4})
                  .moveAxes(3, 1, 1)
                  .to(node.input(0).element()));
}

/// One turn for each class of each image.
void convertNonMaxSuppression(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Type real = builder.getF32Type(), wide = builder.getI64Type();
  Expr boxes = withSize(node.input(0, 3).to(real), 2, 4), scores = node.input(1, 3).to(real);
  if (node.flag("center_point_box")) {
    Expr centers = sliceOf(boxes, 2, 0, 2), halves = sliceOf(boxes, 2, 2, 2) / 2;
    boxes = concat({centers - halves, centers + halves}, 2);
  }
  auto setting = [&](size_t index, Type element, double fallback) {
    return node.has(index) ? node.scalar(index).to(element) : builder.scalar(element, fallback);
  };
  Expr most = clamp(setting(2, wide, 0), builder.integer(0), boxes.dim(1)),
       overlap = setting(3, real, 0);
  Expr threshold = setting(4, real, -HUGE_VAL), classes = scores.dim(1);
  Expr none = builder.integer(0).broadcast({builder.integer(0), builder.integer(3)});
  node.output(repeat(scores.count({0, 1}), {none}, [&](Expr turn, const Exprs &chosen) {
                Expr image = turn / classes, kind = apply<RemOp>(turn, classes);
                auto op = builder.emit<NonMaxSuppressionOp>(
                    RankedTensorType::get({ShapedType::kDynamic}, wide),
                    RankedTensorType::get({ShapedType::kDynamic}, real), boxes.gather(image),
                    scores.gather(image).gather(kind), most, overlap, threshold, overlap.like(0));
                Expr picked = builder(op.getPicked()).expandDims(1);
                Expr rows = concat(
                    {image.broadcast(picked.shape()), kind.broadcast(picked.shape()), picked}, 1);
                return Exprs{concat({chosen.front(), rows}, 0)};
              }).front());
}

} // namespace

void addSamplingOps(ConverterTable &table) {
  table.add("GridSample", convertGridSample);
  table.add("AffineGrid", convertAffineGrid);
  table.add("RoiAlign", convertRoiAlign);
  table.add("NonMaxSuppression", convertNonMaxSuppression);
}

} // namespace dtf::import::onnx
