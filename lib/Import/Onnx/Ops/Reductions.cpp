// Ops that combine or order the elements along axes.

#include "../Regions.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

using Reducer = Expr (*)(Expr x, ArrayRef<int64_t> axes);

template <Reduction kReduction>
static Expr reduced(Expr x, ArrayRef<int64_t> axes) {
  return x.reduce(kReduction, axes);
}

/// Integers too have their logarithms and roots.
static Expr asReals(Expr x) {
  return isa<FloatType>(x.element()) ? widen(x) : x.to(x.builder().getF64Type());
}

static Expr logSumExp(Expr x, ArrayRef<int64_t> axes) {
  x = asReals(x);
  Expr largest = x.reduce(Reduction::Max, axes);
  Expr shift = zeroUnless(apply<AbsOp>(largest).compare(Comparison::Less, HUGE_VAL), largest);
  return apply<LogOp>(apply<ExpOp>(x - shift.expandDims(axes)).reduce(Reduction::Sum, axes)) +
         shift;
}

static Expr sumOfSquares(Expr x, ArrayRef<int64_t> axes) {
  return (widen(x) * widen(x)).reduce(Reduction::Sum, axes);
}

static void addReducer(ConverterTable &table, StringRef op, Reducer reduce) {
  table.add(op, [reduce](NodeContext &node) {
    Expr x = node.input(0);
    Integers axes = node.axes(node.constantsOrAttribute(1, "axes").value_or(Integers()), x.rank());
    if (!node.flag("noop_with_empty_axes") && axes.empty())
      axes = axesFrom(0, x.rank());
    llvm::sort(axes);
    Expr result = reduce(x, axes).to(x.element());
    node.output(node.flag("keepdims", true) ? result.expandDims(axes) : result);
  });
}

static Expr reversedAlong(Expr x, int64_t axis) {
  return x.sliceAlong(axis, x.dim(axis) - 1, x.dim(axis), -1);
}

template <typename Op>
static void convertSearch(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), x.rank());
  Expr index = node.flag("select_last_index")
                   ? x.dim(axis) - 1 - node.builder.make<Op>(reversedAlong(x, axis), axis)
                   : node.builder.make<Op>(x, axis);
  node.output(node.flag("keepdims", true) ? index.expandDims(axis) : index);
}

template <Reduction kReduction>
static void convertRunning(NodeContext &node) {
  Expr x = node.input(0);
  auto alongAxis = [&](int64_t axis) {
    return x.scan(kReduction, axis, node.flag("exclusive"), node.flag("reverse"));
  };
  Expr given = node.scalar(1).wide();
  if (std::optional<int64_t> known = splatIntegerOf(given); known || x.rank() == 0) {
    node.output(alongAxis(node.axis(known.value_or(0), x.rank())));
    return;
  }
  Expr axis = checkedIndices(node, given, node.builder.integer(x.rank())), result = alongAxis(0);
  for (int64_t other = 1; other < x.rank(); ++other)
    result = axis.compare(Comparison::Equal, node.builder.integer(other))
                 .select(alongAxis(other), result);
  node.output(result);
}

static void convertLogCumSumExp(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), x.rank());
  node.output(
      runningLogSum(x.to(node.builder.getF64Type()), axis, false, false, repeat).to(x.element()));
}

/// The positions of the first `count` along the last axis. Equal elements keep their order.
static Expr firstInOrder(Expr x, Expr count, bool isDescending) {
  if (!isDescending)
    x = isa<FloatType>(x.element()) ? -x : apply<NotOp>(x);
  return x.builder().make<TopKOp>(x, count).reshape(shapeWith(x, x.rank() - 1, count));
}

static void convertTopK(NodeContext &node) {
  node.ignore("sorted");
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis", -1), x.rank()), last = x.rank() - 1;
  Expr count = node.has(1) ? node.scalar(1).wide() : node.builder.integer(node.count("k"));
  x = x.moveAxes(axis, 1, last);
  Expr positions = firstInOrder(x, count, node.flag("largest", true));
  node.output(x.gather(positions, last, last).moveAxes(last, 1, axis));
  node.output(positions.moveAxes(last, 1, axis));
}

static void convertUnique(NodeContext &node) {
  Expr x = node.input(0);
  if (node.attribute("axis") && x.rank() > 1)
    node.refuse("a Unique of whole slices");
  auto [values, places] = unique(x.flatten());
  Expr count = values.dim(0), zeros = count.like(0).broadcast(count);
  if (node.flag("sorted", true)) {
    Expr order = firstInOrder(values, count, /*isDescending=*/false);
    values = values.gather(order);
    places = zeros.scatter(Combining::Replace, order, upTo(count)).gather(places);
  }
  node.output(values);
  node.output((zeros + places.dim(0)).scatter(Combining::Min, places, upTo(places.dim(0))));
  node.output(places);
  node.output(zeros.scatter(Combining::Add, places, count.like(1).broadcast(places.shape())));
}

void addReductionOps(ConverterTable &table) {
  addReducer(table, "ReduceSum", reduced<Reduction::Sum>);
  addReducer(table, "ReduceProd", reduced<Reduction::Product>);
  addReducer(table, "ReduceMax", reduced<Reduction::Max>);
  addReducer(table, "ReduceMin", reduced<Reduction::Min>);
  addReducer(table, "ReduceMean", reduced<Reduction::Mean>);
  addReducer(table, "ReduceSumSquare", sumOfSquares);
  addReducer(table, "ReduceLogSumExp", logSumExp);
  addReducer(table, "ReduceL1", [](Expr x, ArrayRef<int64_t> axes) {
    return apply<AbsOp>(x).reduce(Reduction::Sum, axes);
  });
  addReducer(table, "ReduceL2", [](Expr x, ArrayRef<int64_t> axes) {
    return apply<SqrtOp>(sumOfSquares(asReals(x), axes));
  });
  addReducer(table, "ReduceLogSum", [](Expr x, ArrayRef<int64_t> axes) {
    return apply<LogOp>(asReals(x).reduce(Reduction::Sum, axes));
  });
  table.add("ArgMax", convertSearch<ArgMaxOp>);
  table.add("ArgMin", convertSearch<ArgMinOp>);
  table.add("CumSum", convertRunning<Reduction::Sum>);
  table.add("CumProd", convertRunning<Reduction::Product>);
  table.add("LogCumSumExp", convertLogCumSumExp);
  table.add("TopK", convertTopK);
  table.add("Unique", convertUnique);
}

} // namespace dtf::import::onnx
