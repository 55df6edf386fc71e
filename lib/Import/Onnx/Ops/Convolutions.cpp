// Convolutions. Each is done with its channels last, and `dtf-optimize` removes the transposes
// between two.

#include "Formulas.h"
#include "Quantization.h"
#include "Windows.h"

using namespace mlir;

namespace dtf::import::onnx {

static Integers tapsOf(NodeContext &node, Expr weights) {
  node.ignore("kernel_shape");
  return llvm::map_to_vector(axesFrom(2, weights.rank()),
                             [&](int64_t axis) { return node.staticSize(weights, axis); });
}

static Window convolutionWindowOf(ArrayRef<WindowAxis> axes) {
  Window window = windowOf(axes);
  window.size = Window().size;
  return window;
}

/// From [outputs, inputs, taps...] to the dialect's filter.
static Expr toFilter(Expr weights) {
  return (weights.rank() == 3 ? weights.expandDims(2) : weights).transpose({2, 3, 1, 0});
}

/// With more than two axes, it is a sum over the taps of the first.
static Expr convolveAlong(Expr x, Expr weights, ArrayRef<WindowAxis> axes) {
  ExprBuilder &builder = x.builder();
  if (axes.size() <= 2)
    return fromImages(
        builder.make<ConvOp>(toImages(x), toFilter(weights), convolutionWindowOf(axes)), x.rank());
  const WindowAxis &first = axes.front();
  constexpr int64_t maxTaps = 64;
  if (first.taps > maxTaps || axes.size() > 3)
    builder.fail(unimplemented("a convolution with more than 3 axes, or more than ", maxTaps,
                               " taps along the third, is not supported"));
  x = padAlong(x, 2, builder.integer(first.before), builder.integer(first.after), x.like(0));
  Expr count = (x.dim(2) - first.span() + first.stride) / first.stride, sum;
  for (int64_t tap = 0; tap < first.taps; ++tap) {
    Expr slices = x.sliceAlong(2, builder.integer(tap * first.dilation), count, first.stride)
                      .moveAxes(2, 1, 1);
    Expr term = convolveAlong(regroup(slices, 0, 2, x.dim(0) * count),
                              sliceOf(weights, 2, tap, 1).squeeze(2), axes.drop_front());
    sum = sum ? sum + term : term;
  }
  return regroup(sum, 0, 1, {x.dim(0), count}).moveAxes(1, 1, 2);
}

Expr convolve(NodeContext &node, Expr x, Expr weights) {
  WindowAxes axes = windowOver(node, x, tapsOf(node, weights));
  int64_t channels =
      llvm::SaturatingMultiply<uint32_t>(node.staticSize(weights, 1), node.count("group", 1));
  return convolveAlong(withSize(x, 1, channels), weights, axes);
}

Expr convolveBytes(NodeContext &node, Expr x, Expr weights, Expr fill) {
  Window window = convolutionWindowOf(windowOver(node, x, tapsOf(node, weights)));
  Expr images = toImages(withSize(x, 1, node.staticSize(weights, 1)));
  return fromImages(node.builder.make<WideningConvOp>(images, toFilter(weights), fill, window),
                    x.rank());
}

/// Operands that were bytes are read as those.
static Expr convolveInputs(NodeContext &node) {
  Flow x = node.flow(0), weights = node.flow(1);
  Expr y = x.quantized && weights.quantized
               ? convolveQuantized(node, *x.quantized, *weights.quantized)
               : Expr();
  return y ? y.to(node.input(0).element()) : convolve(node, node.input(0), node.input(1));
}

static Expr plusBias(NodeContext &node, Expr y, size_t index) {
  return node.has(index) ? y + along(node.input(index, 1), 1, y.rank()) : y;
}

static void convertConv(NodeContext &node) {
  Expr y = plusBias(node, convolveInputs(node), 2);
  if (node.node.op_type() == "Conv" || !node.attribute("activation")) {
    node.output(node.has(3) ? y + node.input(3) : y);
    return;
  }
  const ox::Attribute *parameters = node.attribute("activation_params");
  node.output(activate(node, node.required("activation").s(), node.has(3) ? y + node.input(3) : y,
                       [&](int which, double fallback) {
                         return parameters && which < parameters->floats_size()
                                    ? parameters->floats(which)
                                    : fallback;
                       }));
}

/// The whole output, to which each input adds all its taps: a convolution of the inputs spread out.
static Expr transposeBySpreading(NodeContext &node, Expr x, Expr weights, WindowAxes axes,
                                 int64_t groups) {
  Expr zero = node.builder.integer(0), count = node.builder.integer(groups);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    auto own = static_cast<int64_t>(index) + 2;
    Expr size = x.dim(own), gap = node.builder.integer(axis.stride - 1);
    x = regroup(padAlong(x.expandDims(own + 1), own + 1, zero, gap, x.like(0)), own, 2,
                size * axis.stride);
    x = padAlong(x, own, zero, -gap, x.like(0));
    weights = weights.sliceAlong(own, weights.dim(own) - 1, weights.dim(own), -1);
    axis = {axis.taps, 1, axis.dilation, axis.span() - 1, axis.span() - 1};
  }
  Expr turned = regroup(weights, 0, 1, {count, weights.dim(0) / count}).moveAxes(2, 1, 1);
  return convolveAlong(x, regroup(turned, 0, 2, weights.dim(1) * count), axes);
}

/// Sets the pads to what is cut off the whole output, which is negative where that is too short.
static void settleCuts(NodeContext &node, Expr x, MutableArrayRef<WindowAxis> axes) {
  Integers extra = windowAttribute(node, "output_padding", axes.size(), 0),
           wanted = node.integers("output_shape");
  StringRef mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (!wanted.empty() && (wanted.size() < axes.size() || llvm::any_of(wanted, [](int64_t size) {
                            return size < 0 || size > INT32_MAX;
                          })))
    node.builder.fail("its output cannot have the shape [", strJoin(wanted, ", ", 8), "]");
  for (auto [index, axis] : llvm::enumerate(axes)) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      int64_t total = extra[index] + axis.span() - axis.stride;
      if (!wanted.empty())
        total +=
            (axis.stride *
             std::min<int64_t>(node.staticSize(x, static_cast<int64_t>(index) + 2), INT32_MAX)) -
            wanted[wanted.size() - axes.size() + index];
      axis.before = total < 0 ? 0 : mode == "SAME_UPPER" ? total / 2 : total - (total / 2);
      axis.after = total - axis.before;
    }
    axis.after -= extra[index];
  }
}

static void convertConvTranspose(NodeContext &node) {
  Expr weights = node.input(1), x = node.input(0, weights.rank());
  WindowAxes axes = explicitWindowOf(node, tapsOf(node, weights));
  settleCuts(node, x, axes);
  int64_t groups = node.count("group", 1);
  x = withSize(x, 1, node.staticSize(weights, 0));
  Expr y;
  if (axes.size() <= 2) {
    Exprs shape{x.dim(0), node.builder.integer(1), weights.dim(1) * groups};
    shape.erase(shape.begin() + 1, shape.begin() + std::ssize(axes));
    WindowAxes inner = axes;
    for (auto [index, axis] : llvm::enumerate(inner)) {
      axis.after = std::max<int64_t>(axis.after, 0);
      shape.insert(shape.end() - 1, ((x.dim(static_cast<int64_t>(index) + 2) - 1) * axis.stride) +
                                        (axis.span() - axis.before - axis.after));
      axes[index].after -= axis.after;
      axes[index].before = 0;
    }
    y = fromImages(convTranspose(toImages(x), toFilter(weights), shape, convolutionWindowOf(inner)),
                   x.rank());
  } else {
    y = transposeBySpreading(node, x, weights, axes, groups);
  }
  for (auto [index, axis] : llvm::enumerate(axes))
    y = padAlong(y, static_cast<int64_t>(index) + 2, node.builder.integer(-axis.before),
                 node.builder.integer(-axis.after), y.like(0));
  node.output(plusBias(node, y, 2));
}

static void convertCausalConvWithState(NodeContext &node) {
  Expr x = node.input(0, 3), weights = node.input(1, 3);
  int64_t taps = std::clamp<int64_t>(node.staticSize(weights, 2), 1, NodeContext::kLargestCount);
  WindowAxis axis{taps, 1, node.count("dilation", 1)};
  Expr kept = node.builder.integer(axis.span() - 1);
  Expr all =
      concat({node.has(3) ? node.input(3) : x.like(0).broadcast(shapeWith(x, 2, kept)), x}, 2);
  Expr y = widen(plusBias(
      node, convolveAlong(withSize(all, 1, node.staticSize(weights, 0)), weights, axis), 2));
  bool isGated = node.choice("activation", {"none", "silu", "swish"}) != "none";
  node.output((isGated ? y * apply<SigmoidOp>(y) : y).to(x.element()));
  node.output(all.sliceAlong(2, x.dim(2), kept));
}

/// Adds each tap of each block to its place, one axis after the other.
static void convertCol2Im(NodeContext &node) {
  Expr x = node.input(0, 3);
  Exprs sizes = node.sizes(1);
  WindowAxes axes = explicitWindowOf(node, node.constants(2));
  if (sizes.size() != axes.size())
    node.builder.fail("its image and its blocks differ in rank");
  Exprs shape{x.dim(0), x.dim(1)}, counts;
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    shape[1] = shape[1] / axis.taps;
    shape.push_back(node.builder.integer(axis.taps));
    counts.push_back((size + (axis.before + axis.after - axis.span() + axis.stride)) / axis.stride);
  }
  shape.append(counts);
  x = x.reshape(shape);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    auto own = static_cast<int64_t>(index) + 2;
    Expr places =
        (upTo(shape[own]).expandDims(1) * axis.dilation) + (upTo(counts[index]) * axis.stride);
    x = x.moveAxes(2 + std::ssize(axes), 1, own + 1)
            .ungather(places, own, sizes[index] + (axis.before + axis.after))
            .sliceAlong(own, node.builder.integer(axis.before), sizes[index]);
  }
  node.output(x);
}

void addConvolutionOps(ConverterTable &table) {
  table.add("Conv ms.FusedConv", convertConv);
  table.add("ConvTranspose", convertConvTranspose);
  table.add("CausalConvWithState", convertCausalConvWithState);
  table.add("Col2Im", convertCol2Im);
}

} // namespace dtf::import::onnx
