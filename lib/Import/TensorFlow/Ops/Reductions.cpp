// Ops along axes. An axis may depend on data, since a reshape can bring any axis to a known place.

#include "../Converter.h"

#include "dtf/Dialect/Dims.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// The axes in input 1, counted from the front.
static Expr axesInput(NodeContext &node, Expr x) {
  Expr axes = node.input(1).wide().flatten();
  Expr rank = node.builder.integer(x.rank());
  Expr counted = axes.compare(Comparison::Less, 0).select(axes + rank, axes);
  node.check(apply<AndOp>(counted.compare(Comparison::GreaterEqual, 0),
                          counted.compare(Comparison::Less, rank)),
             "an axis is out of range; the axes and the rank are", {axes, rank});
  return counted;
}

/// For each axis of `x`, whether it is among `axes`.
static Exprs chosenAxes(Expr x, Expr axes) {
  return llvm::map_to_vector(llvm::seq(x.rank()), [&](int64_t axis) {
    return axes.compare(Comparison::Equal, static_cast<double>(axis)).reduce(Reduction::Max, 0);
  });
}

/// As [before, along, after], for one axis.
static Expr aroundAxis(NodeContext &node, Expr x, Expr axes) {
  Expr axis = axes.reshape({});
  Exprs sizes(3, axis.like(1));
  for (auto [position, size] : llvm::enumerate(x.shape()))
    for (auto [product, comparison] :
         llvm::zip(sizes, std::array{Comparison::Greater, Comparison::Equal, Comparison::Less}))
      product = product *
                axis.compare(comparison, static_cast<double>(position)).select(size, size.like(1));
  return x.reshape(sizes);
}

static Exprs shapeWithout(NodeContext &node, Expr x, Expr axes) {
  if (!axes.type().hasStaticShape() || axes.type().getDimSize(0) > x.rank())
    node.builder.fail("the number of axes in ", axes.getType(),
                      " decides a rank, and must be known before the run and fit ", x.getType());
  Expr isKept = apply<NotOp>(node.builder.pack(chosenAxes(x, axes), node.builder.getI1Type()));
  Expr sizes =
      node.builder.pack(x.shape(), axes.element()).gather(apply<NonzeroOp>(isKept).squeeze(1));
  Expr rank = node.builder.integer(x.rank() - axes.type().getDimSize(0));
  node.check(sizes.dim(0).compare(Comparison::Equal, rank), "an axis is given twice:", axes);
  return scalarsOf(sizes.reshape(rank));
}

/// Goes along each axis in turn, but where that is not chosen, over a stand-in of size 1.
static Expr reduceChosen(NodeContext &node, Reduction reduction, Expr x) {
  Expr axes = axesInput(node, x);
  bool isMean = reduction == Reduction::Mean;
  Expr total = x;
  if (isMean || (isa<FloatType>(x.element()) && !x.element().isF64()))
    total = isa<IntegerType>(x.element()) ? x.wide()
            : x.element().isF64()         ? x
                                          : x.to(node.builder.getF32Type());
  Expr count = node.builder.integer(1);
  for (auto [axis, isChosen] : llvm::zip(llvm::seq(x.rank()), chosenAxes(x, axes))) {
    Exprs shape = total.shape();
    Expr length = isChosen.select(shape[axis], count.like(1));
    shape[axis] = isChosen.select(count.like(1), shape[axis]);
    Exprs split = shape;
    split.insert(split.begin() + axis, length);
    total = total.reshape(split).reduce(isMean ? Reduction::Sum : reduction, axis);
    count = count * length;
  }
  // The mean of no integers is 0.
  if (isa<IntegerType>(total.element()))
    count = apply<MaximumOp>(count, 1);
  total = (isMean ? total / count.to(total.element()) : total).to(x.element());
  return node.flag("keep_dims") ? total : total.reshape(shapeWithout(node, x, axes));
}

template <Reduction reduction>
static void convertReduction(NodeContext &node) {
  Expr x = node.input(0);
  const Flow &given = node.flow(1);
  // A gradient reshapes this sum to the same shape next.
  if (reduction == Reduction::Sum && given.sumsTo) {
    // A batched matmul broadcasts only the leading axes.
    Exprs shape(given.sumsTo->begin(), given.sumsTo->end());
    llvm::append_range(shape, llvm::drop_begin(x.shape(), std::min(std::ssize(shape), x.rank())));
    node.output(x.sumTo(shape));
    return;
  }
  std::optional<SmallVector<int64_t>> known = knownIntegersOf(node.input(1));
  if (!known) {
    node.output(reduceChosen(node, reduction, x));
    return;
  }
  SetVector<int64_t> axes;
  for (int64_t axis : *known)
    axes.insert(node.axis(axis, x.rank()));
  node.output(x.reduce(reduction, axes.getArrayRef(), node.flag("keep_dims")));
}

template <typename Op>
static void convertArg(NodeContext &node) {
  Expr given = node.input(0);
  Expr x = given.element().isInteger(1) ? given.to(node.builder.getI8Type()) : given;
  Expr axes = knownIntegersOf(node.input(1)) ? Expr() : axesInput(node, x);
  int64_t axis = axes ? 1 : node.axis(node.constant(1), x.rank());
  x = axes ? aroundAxis(node, x, axes) : x;
  node.check(x.dim(axis).compare(Comparison::Greater, 0), "the axis to search is empty");
  Expr found = node.builder.make<Op>(x, axis).to(node.element("output_type", tf::DT_INT64));
  node.output(axes ? found.reshape(shapeWithout(node, given, axes)) : found);
}

template <Reduction reduction>
static void convertScan(NodeContext &node) {
  Expr x = node.input(0);
  bool isKnown = knownIntegersOf(node.input(1)).has_value();
  Expr lines = isKnown ? x : aroundAxis(node, x, axesInput(node, x));
  int64_t axis = isKnown ? node.axis(node.constant(1), x.rank()) : 1;
  node.output(
      lines.scan(reduction, axis, node.flag("exclusive"), node.flag("reverse")).reshape(x.shape()));
}

/// The axes over which each of two shapes was broadcast. Where open sizes leave that undecided,
/// so is their number, and a `Sum` goes by the shape instead.
static void convertBroadcastGradientArgs(NodeContext &node) {
  std::array<SmallVector<Expr>, 2> shapes{node.scalars(0), node.scalars(1)};
  int64_t rank = std::max(std::ssize(shapes[0]), std::ssize(shapes[1]));
  Type element = node.element("T", tf::DT_INT32);
  Dims dims;
  auto dimAt = [&](size_t side, int64_t axis) {
    int64_t index = axis - rank + std::ssize(shapes[side]);
    return index < 0 ? Dim{1} : dims.heldBy(shapes[side][index]);
  };
  for (size_t side : {0, 1}) {
    SmallVector<Expr> axes;
    bool isDecided = true;
    for (int64_t axis = 0; axis < rank; ++axis) {
      Dim own = dimAt(side, axis);
      Dim other = dimAt(1 - side, axis);
      if (own.size == 1)
        axes.push_back(node.builder.integer(axis));
      isDecided &= own.isKnown() || own == other || other.size == 1;
    }
    if (isDecided) {
      node.output(node.builder.pack(axes, element));
      continue;
    }
    SmallVector<Expr, 0> kept(rank - shapes[side].size(), node.builder.integer(1));
    llvm::append_range(kept, shapes[side]);
    Expr isOne = node.builder.pack(kept, element).compare(Comparison::Equal, 1);
    node.output(apply<NonzeroOp>(isOne).squeeze(1).to(element)).sumsTo = kept;
  }
}

void addReductionOps(ConverterTable &table) {
  table.add("Sum", convertReduction<Reduction::Sum>);
  table.add("Prod", convertReduction<Reduction::Product>);
  table.add("Mean", convertReduction<Reduction::Mean>);
  table.add("Max Any", convertReduction<Reduction::Max>);
  table.add("Min All", convertReduction<Reduction::Min>);
  table.add("EuclideanNorm", [](NodeContext &node) {
    Expr x = node.input(0);
    node.inputs[0] = {x * x};
    convertReduction<Reduction::Sum>(node);
    Expr squares = node.builder(node.outputs.pop_back_val().value);
    Type real = isa<FloatType>(x.element()) ? x.element() : node.builder.getF64Type();
    node.output(apply<SqrtOp>(squares.to(real)).to(x.element()));
  });
  table.add("ArgMax", convertArg<ArgMaxOp>);
  table.add("ArgMin", convertArg<ArgMinOp>);
  table.add("Cumsum", convertScan<Reduction::Sum>);
  table.add("Cumprod", convertScan<Reduction::Product>);
  table.add("BroadcastGradientArgs", convertBroadcastGradientArgs);
}

} // namespace dtf::import::tensorflow
