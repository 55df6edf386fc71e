// Convolutions and pools in three dimensions, made of those in two. A volume is
// [batch, depth, height, width, channels].

#include "Layout.h"
#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// Five sizes or strides, with those of the channels last.
template <typename Numbers>
static Numbers inOrder(NodeContext &node, Numbers numbers, StringRef what) {
  if (numbers.size() != 5)
    node.builder.fail("its ", what, " must have 5 elements, not ", numbers.size());
  if (hasChannelsFirst(node))
    std::rotate(numbers.begin() + 1, numbers.begin() + 2, numbers.end());
  return numbers;
}

static Expr volumeInput(NodeContext &node, size_t index) {
  Expr x = operands::ofRank(node, index, 5);
  return hasChannelsFirst(node) ? x.transpose({0, 2, 3, 4, 1}) : x;
}

static void outputVolume(NodeContext &node, Expr x) {
  node.output(hasChannelsFirst(node) ? x.transpose({0, 4, 1, 2, 3}) : x);
}

/// An input that is a shape, or in the first version of an op, a tensor that has it.
static Exprs volumeShapeInput(NodeContext &node, size_t index) {
  return node.input(index).rank() == 1
             ? Exprs(llvm::map_to_vector(node.scalars(index), std::mem_fn(&Expr::wide)))
             : node.input(index).shape();
}

/// Each slice of a volume as an image of its own.
static Exprs slicesShape(const Exprs &volume) {
  return {volume[0] * volume[1], volume[2], volume[3], volume[4]};
}
static Expr slicesOf(Expr x) { return x.reshape(slicesShape(x.shape())); }

namespace {

/// A window's movement within a slice, and through the slices, as the height of a second window.
struct Windows {
  explicit Windows(NodeContext &node) {
    auto read = [&](const std::string &name, std::array<int64_t, 2> Window::*field) {
      if (!node.node.attribute(name) && name != "strides")
        return;
      SmallVector<int64_t> numbers = inOrder(node, node.integers(name), name);
      if (numbers[0] != 1 || numbers[4] != 1)
        node.builder.fail("its ", name, " must be 1 along the batch and the channels");
      through.*field = {numbers[1], 1};
      within.*field = {numbers[2], numbers[3]};
    };
    read("ksize", &Window::size);
    read("strides", &Window::strides);
    read("dilations", &Window::dilations);
    std::string padding = node.text("padding");
    if (padding != "SAME" && padding != "VALID")
      node.builder.fail("its padding must be SAME or VALID, not '", padding, "'");
    for (Window *window : {&within, &through}) {
      window->isSame = padding == "SAME";
      if (Status status = window->check(); !status.ok())
        node.builder.fail(status.message());
    }
  }

  Window within, through;
};

/// Puts the slices that each output slice sees side by side, as more channels. One convolution of
/// images then does all the sums.
class Unfolding {
public:
  Unfolding(NodeContext &node, Exprs volumeShape, Exprs filterShape)
      : windows(node), volume(std::move(volumeShape)), filter(std::move(filterShape)) {
    ExprBuilder &builder = node.builder;
    if (filter.size() != 5)
      builder.fail("its filter must have rank 5, not ", filter.size());
    node.check(volume[4].compare(Comparison::Equal, filter[3]),
               "the volume and the filter differ in their channels:", {volume[4], filter[3]});
    int64_t stride = windows.through.strides[0], dilation = windows.through.dilations[0];
    Expr span = ((filter[0] - 1) * dilation) + 1;
    depth = (volume[1] + stride - (isPadded() ? span.like(1) : span)) / stride;
    node.check(depth.compare(Comparison::GreaterEqual, 0),
               "a window of this depth does not fit a volume of that:", {span, volume[1]});
    // That is to be the error, and not a negative size.
    depth = apply<MaximumOp>(depth, 0);
    sources = builder.iota(depth, depth.element()).expandDims(1) * stride;
    sources = sources + (builder.iota(filter[0], depth.element()) * dilation);
    if (!isPadded())
      return;
    sources = sources - (apply<MaximumOp>(((depth - 1) * stride) + span - volume[1], 0) / 2);
    Expr nearest = apply<MaximumOp>(apply<MinimumOp>(sources, volume[1] - 1), 0);
    isInside = nearest.compare(Comparison::Equal, sources).expandDims({2, 3, 4});
    sources = nearest;
  }

  const Window &window() const { return windows.within; }

  Exprs imagesShape() const { return {volume[0] * depth, volume[2], volume[3], channels()}; }
  Expr unfold(Expr x) const {
    return masked(x.gather(sources, 1)).moveAxes(2, 1, 4).reshape(imagesShape());
  }
  /// The gradient of `unfold`.
  Expr fold(Expr images) const {
    Expr taps = images.reshape({volume[0], depth, volume[2], volume[3], filter[0], volume[4]});
    return masked(taps.moveAxes(4, 1, 2)).ungather(sources, 1, volume[1]);
  }

  Exprs flatFilterShape() const { return {filter[1], filter[2], channels(), filter[4]}; }
  Expr flattenFilter(Expr x) const { return x.moveAxes(0, 1, 2).reshape(flatFilterShape()); }
  Expr restoreFilter(Expr x) const {
    return x.reshape({filter[1], filter[2], filter[0], filter[3], filter[4]}).moveAxes(2, 1, 0);
  }

  Expr stack(Expr images) const {
    return images.reshape({volume[0], depth, images.dim(1), images.dim(2), images.dim(3)});
  }
  Expr unstack(NodeContext &node, Expr x) const {
    node.check(x.dim(1).compare(Comparison::Equal, depth),
               "the gradient and the output differ in depth:", {x.dim(1), depth});
    return slicesOf(x);
  }

private:
  bool isPadded() const { return windows.through.isSame; }
  Expr channels() const { return filter[0] * volume[4]; }
  Expr masked(Expr taps) const { return isPadded() ? zeroUnless(isInside, taps) : taps; }

  Windows windows;
  Exprs volume, filter;
  /// The output's depth, and for each of its slices and each tap, the slice of the input.
  Expr depth, sources, isInside;
};

/// Pools each slice, and then through the slices. The first maximum of a window stays the first.
class Pooling {
public:
  Pooling(NodeContext &node, Reduction reduction) : windows(node), reduction(reduction) {}

  /// With a guide, it takes the elements at which that has its maxima.
  Expr apply(Expr x, Expr guide = {}) const {
    Expr slices = pool(reduction, slicesOf(x), guide ? slicesOf(guide) : guide, windows.within);
    Expr pooled = pool(reduction, columnsOf(slices, x.shape()), halfway(guide), windows.through);
    return pooled.reshape({x.dim(0), pooled.dim(1), slices.dim(1), slices.dim(2), x.dim(4)});
  }

  Expr undo(Expr gradient, Expr guide, const Exprs &shape) const {
    Exprs out = gradient.shape();
    Expr area = out[2] * out[3];
    Expr columns = unpool(reduction, gradient.reshape({out[0], out[1], area, out[4]}),
                          halfway(guide), {shape[0], shape[1], area, shape[4]}, windows.through);
    Expr slices = columns.reshape({shape[0] * shape[1], out[2], out[3], shape[4]});
    return unpool(reduction, slices, guide ? slicesOf(guide) : guide, slicesShape(shape),
                  windows.within)
        .reshape(shape);
  }

private:
  /// Images whose height is the depth of `volume`.
  static Expr columnsOf(Expr slices, const Exprs &volume) {
    return slices.reshape({volume[0], volume[1], slices.count({1, 2}), volume[4]});
  }

  Expr halfway(Expr guide) const {
    if (!guide)
      return {};
    return columnsOf(pool(reduction, slicesOf(guide), {}, windows.within), guide.shape());
  }

  Windows windows;
  Reduction reduction;
};

} // namespace

static void convertConv3D(NodeContext &node) {
  Expr x = volumeInput(node, 0);
  Expr filter = node.input(1);
  Unfolding unfolding(node, x.shape(), filter.shape());
  Expr images = unfolding.unfold(x);
  outputVolume(node, unfolding.stack(node.builder.make<ConvOp>(
                         images, unfolding.flattenFilter(filter), unfolding.window())));
}

static void convertVolumeGradient(NodeContext &node) {
  Exprs shape = inOrder(node, volumeShapeInput(node, 0), "input sizes");
  Expr filter = node.input(1);
  Unfolding unfolding(node, shape, filter.shape());
  Expr gradient = unfolding.unstack(node, volumeInput(node, 2));
  Expr flat = unfolding.flattenFilter(filter);
  outputVolume(node, unfolding.fold(convTranspose(gradient, flat, unfolding.imagesShape(),
                                                  unfolding.window())));
}

static void convertFilter3DGradient(NodeContext &node) {
  Expr x = volumeInput(node, 0);
  Unfolding unfolding(node, x.shape(), volumeShapeInput(node, 1));
  Expr images = unfolding.unfold(x);
  Expr gradient = unfolding.unstack(node, volumeInput(node, 2));
  node.output(unfolding.restoreFilter(
      convFilter(images, gradient, unfolding.flatFilterShape(), unfolding.window())));
}

void addVolumeOps(ConverterTable &table) {
  table.add("Conv3D", convertConv3D);
  table.add("Conv3DBackpropInput Conv3DBackpropInputV2", convertVolumeGradient);
  table.add("Conv3DBackpropFilter Conv3DBackpropFilterV2", convertFilter3DGradient);
  table.add("MaxPool3D", [](NodeContext &node) {
    outputVolume(node, Pooling(node, Reduction::Max).apply(volumeInput(node, 0)));
  });
  table.add("MaxPool3DGrad", [](NodeContext &node) {
    Expr x = volumeInput(node, 0);
    Expr gradient = volumeInput(node, 2);
    outputVolume(node, Pooling(node, Reduction::Max).undo(gradient, x, x.shape()));
  });
  table.add("MaxPool3DGradGrad", [](NodeContext &node) {
    Expr x = volumeInput(node, 0);
    outputVolume(node, Pooling(node, Reduction::Max).apply(volumeInput(node, 2), x));
  });
  table.add("AvgPool3D", [](NodeContext &node) {
    outputVolume(node, Pooling(node, Reduction::Mean).apply(volumeInput(node, 0)));
  });
  table.add("AvgPool3DGrad", [](NodeContext &node) {
    Exprs shape = inOrder(node, volumeShapeInput(node, 0), "input shape");
    outputVolume(node, Pooling(node, Reduction::Mean).undo(volumeInput(node, 1), {}, shape));
  });
}

} // namespace dtf::import::tensorflow
