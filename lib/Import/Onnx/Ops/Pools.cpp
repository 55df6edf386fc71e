#include "Formulas.h"
#include "Quantization.h"
#include "Windows.h"

using namespace mlir;

namespace dtf::import::onnx {

namespace {

/// A pool's window over one input.
class Pooling {
public:
  Pooling(NodeContext &node, Expr x)
      : given(windowOver(node, x, llvm::to_vector(node.required("kernel_shape").ints()))),
        axes(given) {
    bool roundsUp = node.flag("ceil_mode");
    for (auto [index, axis] : llvm::enumerate(axes)) {
      Expr size = sizes.emplace_back(x.dim(static_cast<int64_t>(index) + 2));
      Expr count;
      if (roundsUp && !axis.isSame && axis.stride > 1) {
        // No window begins in the padding at the end.
        count = lesserOf((size + (axis.before + axis.after - axis.span() + (2 * axis.stride) - 1)) /
                             axis.stride,
                         (size + (axis.before + axis.stride - 1)) / axis.stride);
        axis.after += axis.stride - 1;
      }
      counts.push_back(count);
    }
  }

  /// Padding does not count. `guide` may be null.
  Expr apply(Reduction reduction, Expr x, Expr guide = {}) const {
    Expr y = poolAlong(reduction, x, guide, axes);
    for (auto [index, count] : llvm::enumerate(counts))
      if (count)
        y = y.sliceAlong(static_cast<int64_t>(index) + 2, count.like(0), count);
    return y;
  }

  /// Divides sums by how many of their taps are in the input or in the padding that was asked for.
  Expr withPaddingCounted(NodeContext &node, Expr sums) const {
    for (auto [index, axis] : llvm::enumerate(given)) {
      auto own = static_cast<int64_t>(index) + 2;
      Expr taps = sizes[index].like(static_cast<double>(axis.taps));
      if (counts[index]) {
        // Without dilation, PyTorch's pool settles the matter.
        if (axis.dilation > 1)
          node.builder.fail(
              "with dilations, ceil_mode and count_include_pad together, the standard "
              "and ONNX Runtime divide the last window by different counts");
        Expr left = sizes[index] + (axis.before + axis.after) - (upTo(sums.dim(own)) * axis.stride);
        taps = along(dtf::apply<MinimumOp>((left + (axis.dilation - 1)) / axis.dilation, taps), own,
                     sums.rank());
      }
      sums = sums / taps.to(sums.element());
    }
    return sums;
  }

private:
  /// With more than two axes, the first is pooled after the others. A first maximum stays the
  /// first.
  static Expr poolAlong(Reduction reduction, Expr x, Expr guide, ArrayRef<WindowAxis> axes) {
    if (axes.size() <= 2)
      return fromImages(
          pool(reduction, toImages(x), guide ? toImages(guide) : guide, windowOf(axes)), x.rank());
    auto inner = [&](Expr y, Expr by) {
      auto joined = [&](Expr z) { return z ? regroup(z, 1, 2, z.count({1, 2})) : z; };
      return regroup(poolAlong(reduction, joined(y), joined(by), axes.drop_front()), 1, 1,
                     {x.dim(1), x.dim(2)});
    };
    Expr slices = inner(x, guide), rest = slices.count(axesFrom(3, x.rank()));
    auto flat = [&](Expr z) { return regroup(z, 3, x.rank() - 3, rest); };
    Expr y = poolAlong(reduction, flat(slices), guide ? flat(inner(guide, {})) : guide,
                       {axes.front(), WindowAxis{1, 1, 1}});
    return y.reshape(shapeWith(slices, 2, y.dim(2)));
  }

  WindowAxes given, axes;
  /// Of the input; and of the output where it has to be cut, or else null.
  Exprs sizes, counts;
};

} // namespace

Expr averagePool(NodeContext &node, Expr x) {
  Pooling pooling(node, x);
  return node.flag("count_include_pad")
             ? pooling.withPaddingCounted(node, pooling.apply(Reduction::Sum, widen(x)))
                   .to(x.element())
             : pooling.apply(Reduction::Mean, x);
}

static void convertMaxPool(NodeContext &node) {
  Expr x = node.input(0);
  Pooling pooling(node, x);
  // A positive scale keeps the order, so the integers can be pooled.
  if (std::shared_ptr<const Quantized> steps = node.flow(0).quantized;
      steps && steps->data.element().isInteger(8) && steps->scale.rank() == 0 &&
      (!steps->zero || steps->zero.rank() == 0) && splatRealOf(steps->scale) > 0) {
    auto pooled = std::make_shared<Quantized>(*steps);
    pooled->data = pooling.apply(Reduction::Max, steps->data);
    node.output(pooled->dequantize()).quantized = pooled;
  } else {
    node.output(pooling.apply(Reduction::Max, x));
  }
  Integers order = axesFrom(0, x.rank());
  if (node.flag("storage_order"))
    std::reverse(order.begin() + 2, order.end());
  if (!node.wants(1))
    return;
  // A guide has the type of what it chooses from, and f64 holds both.
  Type exact = node.builder.getF64Type();
  Expr positions = x.transpose(order).positions().transpose(order);
  node.output(pooling.apply(Reduction::Max, positions.to(exact), x.to(exact)).wide());
}

static void convertLpPool(NodeContext &node) {
  Expr x = node.input(0);
  auto order = static_cast<double>(node.count("p", 2));
  Expr powers = apply<PowOp>(apply<AbsOp>(widen(x)), order);
  Expr sums = node.node.op_type() == "LpPool"
                  ? Pooling(node, x).apply(Reduction::Sum, powers)
                  : powers.reduce(Reduction::Sum, axesFrom(2, x.rank()), /*keepDims=*/true);
  node.output(apply<PowOp>(sums, 1 / order).to(x.element()));
}

static void convertMaxUnpool(NodeContext &node) {
  Expr x = node.input(0);
  WindowAxes axes = windowOver(node, x, llvm::to_vector(node.required("kernel_shape").ints()));
  Exprs shape = x.shape();
  for (auto [size, axis] : llvm::zip(llvm::drop_begin(shape, 2), axes))
    size = ((size - 1) * axis.stride) + (axis.span() - axis.before - axis.after);
  Expr zeros = x.like(0).broadcast(shape);
  Expr y = zeros.flatten().scatter(Combining::Replace, node.input(1), x).reshape(shape);
  Exprs wanted = node.has(2) ? node.sizes(2) : Exprs();
  for (int64_t axis = 0; axis < std::min(std::ssize(wanted), y.rank()); ++axis)
    y = padAlong(y, axis, node.builder.integer(0), wanted[axis] - shape[axis], x.like(0));
  node.output(y);
}

template <Reduction kReduction>
static Expr globalPool(Expr x) {
  return x.reduce(kReduction, axesFrom(2, x.rank()), /*keepDims=*/true);
}

void addPoolOps(ConverterTable &table) {
  table.add("AveragePool",
            [](NodeContext &node) { node.output(averagePool(node, node.input(0))); });
  table.add("MaxPool", convertMaxPool);
  table.add("LpPool GlobalLpPool", convertLpPool);
  table.add("MaxUnpool", convertMaxUnpool);
  table.add("GlobalAveragePool", globalPool<Reduction::Mean>);
  table.add("GlobalMaxPool", globalPool<Reduction::Max>);
}

} // namespace dtf::import::onnx
