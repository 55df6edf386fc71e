// A resize goes one axis at a time. Each output is a weighted sum of a few gathered inputs, and
// where the sizes are known, the positions and the weights are worked out once.

#include "Resize.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

Expr cubicWeight(Expr distance, double sharpness) {
  Expr near = ((((distance * (sharpness + 2)) - (sharpness + 3)) * distance) * distance) + 1;
  Expr far = (((((distance - 5) * distance) + 8) * distance) - 4) * sharpness;
  return distance.compare(Comparison::LessEqual, 1)
      .select(near, zeroUnless(distance.compare(Comparison::Less, 2), far));
}

namespace {

struct ResizedAxis {
  int64_t axis;
  /// The output's size as i64, and in f64 as it is before rounding.
  Expr size, length;
  /// The part of the input that a crop takes, as fractions; or null.
  Expr from, to;
};

class Resizing {
public:
  explicit Resizing(NodeContext &node)
      : node(node), real(node.builder.getF64Type()),
        isOld(node.opset < 11 || node.node.op_type() == "Upsample"),
        mode(node.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        mapping(isOld ? "asymmetric"
                      : node.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                     "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                     "tf_crop_and_resize"})) {
    node.ignore("extrapolation_value exclude_outside nearest_mode cubic_coeff_a antialias "
                "keep_aspect_ratio_policy");
  }

  void run() {
    Expr x = node.input(0);
    SmallVector<ResizedAxis> axes = findAxes(x);
    // Whole pixels are gathered fast, and stay in the order that convolutions have.
    bool turns = x.rank() > 2 && !axes.empty() &&
                 llvm::all_of(axes, [](const ResizedAxis &each) { return each.axis > 1; });
    Expr y = turns ? x.moveAxes(1, 1, x.rank() - 1) : x;
    if (mode != "nearest")
      y = isa<FloatType>(y.element()) ? widen(y) : y.to(node.builder.getF32Type());
    for (ResizedAxis &each : axes) {
      each.axis -= turns ? 1 : 0;
      y = resize(y, each);
    }
    if (y.element() != x.element())
      y = (isa<FloatType>(x.element()) ? y : apply<RoundOp>(y)).to(x.element());
    node.output(turns ? y.moveAxes(x.rank() - 1, 1, 1) : y);
  }

private:
  /// Exporters give an empty tensor for an input that they leave out.
  Exprs numbersIn(size_t index, size_t count) {
    if (!node.has(index) || splatIntegerOf(node.input(index).count()) == 0)
      return {};
    Exprs all(scalarsOf(withSize(node.input(index, 1), 0, static_cast<int64_t>(count))));
    return llvm::map_to_vector<3>(all, [&](Expr each) { return converted(each, real); });
  }

  Expr floorOf(Expr length) const {
    std::optional<double> known = splatRealOf(length);
    return converted(known ? length : apply<FloorOp>(length), node.builder.getI64Type());
  }

  /// The scale that all axes share if they keep their ratio; or null.
  Expr commonScale(Expr x, ArrayRef<int64_t> axes, ArrayRef<Expr> sizes) {
    StringRef policy =
        node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    Expr common;
    for (auto [axis, size] : llvm::zip(axes, policy == "stretch" ? ArrayRef<Expr>() : sizes)) {
      Expr own = size.to(real) / x.dim(axis).to(real);
      common = !common                  ? own
               : policy == "not_larger" ? apply<MinimumOp>(common, own)
                                        : apply<MaximumOp>(common, own);
    }
    return common;
  }

  SmallVector<ResizedAxis> findAxes(Expr x) {
    Integers axes =
        node.axes(node.attribute("axes") ? node.integers("axes") : axesFrom(0, x.rank()), x.rank());
    Exprs scales = numbersIn(isOld ? 1 : 2, axes.size()), sizes, crop;
    if (const ox::Attribute *listed = node.attribute("scales"))
      for (float scale : listed->floats())
        scales.push_back(node.builder.scalar(real, scale));
    if (node.optional(3) && scales.empty())
      sizes = node.sizes(3);
    if (node.flow(1); mapping == "tf_crop_and_resize")
      crop = numbersIn(1, 2 * axes.size());
    if (scales.size() + sizes.size() != axes.size() ||
        (mapping == "tf_crop_and_resize" && crop.empty()))
      node.builder.fail("it needs a scale or a size for each of ", axes.size(),
                        " axes, and for a crop, a region");
    Expr common = commonScale(x, axes, sizes);
    SmallVector<ResizedAxis> found;
    for (auto [index, axis] : llvm::enumerate(axes)) {
      Expr before = x.dim(axis), scale = scales.empty() ? common : scales[index];
      if (Dims dims; crop.empty() && (scale ? splatRealOf(scale) == 1
                                            : dims.heldBy(sizes[index]) == dims.heldBy(before)))
        continue;
      Expr length = scale ? before.to(real) * scale : sizes[index].to(real);
      found.push_back(
          {axis, scale ? floorOf(common ? length + 0.5 : length) : sizes[index], length});
      if (!crop.empty())
        std::tie(found.back().from, found.back().to) =
            std::pair(crop[index], crop[index + axes.size()]);
    }
    return found;
  }

  /// Where in the input, whose size is `before`, each output lies.
  Expr sourcesOf(const ResizedAxis &own, Expr before) const {
    Expr places = node.builder.iota(own.size, real), length = own.length;
    Expr isSingle = length.compare(Comparison::LessEqual, 1);
    if (mapping == "asymmetric" || mapping == "tf_half_pixel_for_nn")
      return (mapping == "asymmetric" ? places : places + 0.5) * before / length;
    if (mapping == "align_corners")
      return places * (before - 1) / apply<MaximumOp>(own.size.to(real) - 1, 1);
    if (own.from)
      return (own.from * (before - 1)) + ((own.to - own.from) * (before - 1) *
                                          isSingle.select(places.like(0.5), places / (length - 1)));
    Expr centered = ((places + 0.5) * before / length) - 0.5;
    if (mapping == "half_pixel_symmetric")
      return centered + (before / 2 * (1 - (own.size.to(real) / length)));
    return mapping == "half_pixel"
               ? centered
               : isSingle.select(places.like(mode == "cubic" ? -0.5 : 0), centered);
  }

  Expr nearestTo(Expr sources) const {
    StringRef rounding =
        isOld ? "floor"
              : node.choice("nearest_mode",
                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (rounding == "round_prefer_floor" || rounding == "ceil")
      return apply<CeilOp>(rounding == "ceil" ? sources : sources - 0.5);
    return apply<FloorOp>(rounding == "floor" ? sources : sources + 0.5);
  }

  Expr interpolate(Expr x, const ResizedAxis &own, Expr sources) const {
    int64_t axis = own.axis, radius = mode == "cubic" ? 2 : 1;
    Expr before = x.dim(axis).to(real);
    // To shrink without aliasing, the filter is stretched.
    bool stretches = node.flag("antialias");
    Expr squeeze = stretches ? apply<MinimumOp>(own.length / before, 1) : before.like(1);
    Expr reach = stretches ? apply<CeilOp>(radius / squeeze).wide() : node.builder.integer(radius);
    Expr taps = apply<FloorOp>(sources).expandDims(1) + (upTo(reach * 2) + 1 - reach).to(real);
    Expr distances = apply<AbsOp>(taps - sources.expandDims(1)) * squeeze;
    Expr weights = mode == "cubic" ? cubicWeight(distances, node.real("cubic_coeff_a", -0.75))
                                   : apply<MaximumOp>(1 - distances, 0);
    if (node.flag("exclude_outside"))
      weights = zeroUnless(isIndexBelow(taps, before), weights);
    weights = (weights / weights.reduce(Reduction::Sum, 1, /*keepDims=*/true)).to(x.element());
    taps = clamp(taps, before.like(0), before - 1).wide();
    if (stretches)
      return (x.gather(taps, axis) * weights.expandDims(axesFrom(2, x.rank() + 1 - axis)))
          .reduce(Reduction::Sum, axis + 1);
    Expr sum;
    for (int64_t tap = 0; tap < 2 * radius; ++tap) {
      Expr term = x.gather(sliceOf(taps, 1, tap, 1).squeeze(1), axis) *
                  along(sliceOf(weights, 1, tap, 1).squeeze(1), axis, x.rank());
      sum = sum ? sum + term : term;
    }
    return sum;
  }

  Expr resize(Expr x, const ResizedAxis &own) const {
    Expr before = x.dim(own.axis).to(real), sources = sourcesOf(own, before);
    Expr y = mode == "nearest"
                 ? x.gather(clamp(nearestTo(sources), before.like(0), before - 1).wide(), own.axis)
                 : interpolate(x, own, sources);
    if (!own.from)
      return y;
    Expr isInside = both(sources.compare(Comparison::GreaterEqual, 0),
                         sources.compare(Comparison::LessEqual, before - 1));
    return along(isInside, own.axis, x.rank())
        .select(y, y.like(node.real("extrapolation_value", 0)));
  }

  NodeContext &node;
  const Type real;
  /// It has its scales as its second input, and none of the later choices.
  const bool isOld;
  const StringRef mode, mapping;
};

} // namespace

void addResizeOps(ConverterTable &table) {
  table.add("Resize Upsample", [](NodeContext &node) { Resizing(node).run(); });
}

} // namespace dtf::import::onnx
