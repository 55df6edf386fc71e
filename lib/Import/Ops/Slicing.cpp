// Ops that take parts of tensors.

#include "../Converter.h"

#include "dtf/Dialect/Optimizers.h"

using namespace mlir;

namespace dtf::import {
namespace {

/// A slice of every axis, and the axes that are then dropped or added.
struct Window {
  explicit Window(Expr x) : sizes(x.shape()), steps(x.rank(), 1) {
    starts.assign(x.rank(), x.builder().integer(0));
  }

  Expr of(Expr x) const { return x.slice(starts, sizes, steps).squeeze(dropped).expandDims(added); }

  SmallVector<Expr> starts, sizes;
  SmallVector<int64_t> steps, dropped, added;
};

} // namespace

static Expr wide(Expr x) { return x.to(x.builder().getI64Type()); }

static Expr fromEndIfNegative(Expr index, Expr size) {
  return index.compare(Comparison::Less, 0).select(index + size, index);
}

/// Python's rules for `begin:end:step`, where a null bound was left out.
static void sliceAxis(Window &window, int64_t axis, Expr begin, Expr end, int64_t step) {
  Expr size = window.sizes[axis];
  Expr low = size.like(step > 0 ? 0 : -1);
  Expr high = step > 0 ? size : size - 1;
  auto bound = [&](Expr given, Expr fallback) {
    if (!given || (step > 0 && splatIntegerOf(given) == 0))
      return given ? low : fallback;
    return apply<MinimumOp>(apply<MaximumOp>(fromEndIfNegative(wide(given), size), low), high);
  };
  Expr first = bound(begin, step > 0 ? low : high);
  Expr last = bound(end, step > 0 ? high : low);
  window.starts[axis] = first;
  window.steps[axis] = step;
  if (step != 1 || splatIntegerOf(first) != 0 || last != size)
    window.sizes[axis] =
        apply<MaximumOp>(-apply<FloorDivOp>(first - last, size.builder().integer(step)), 0);
}

/// The part of `x` that the inputs 1 to 3 and the masks describe.
static Expr stridedSliceOf(NodeContext &node, Expr x) {
  SmallVector<Expr> begins = node.scalars(1);
  SmallVector<Expr> ends = node.scalars(2);
  SmallVector<int64_t> steps = node.constants(3);
  int64_t count = std::ssize(steps);
  if (std::ssize(begins) != count || std::ssize(ends) != count || llvm::is_contained(steps, 0) ||
      count > 32)
    node.builder.fail("it needs as many begins and ends as strides, and no stride of 0");
  auto has = [&](const char *mask, int64_t index) {
    return ((node.integer(mask) >> index) & 1) != 0;
  };
  int64_t named = llvm::count_if(llvm::seq(count), [&](int64_t i) {
    return !has("ellipsis_mask", i) && !has("new_axis_mask", i);
  });
  if (named > x.rank())
    node.builder.fail("it has ", named, " indices for ", x.getType());

  Window window(x);
  int64_t axis = 0;
  int64_t skipped = x.rank() - named;
  for (int64_t i = 0; i < count; ++i) {
    if (has("ellipsis_mask", i)) {
      axis += std::exchange(skipped, 0);
    } else if (has("new_axis_mask", i)) {
      window.added.push_back(axis - std::ssize(window.dropped) + std::ssize(window.added));
    } else if (has("shrink_axis_mask", i)) {
      window.starts[axis] = fromEndIfNegative(wide(begins[i]), window.sizes[axis]);
      window.sizes[axis] = node.builder.integer(1);
      window.dropped.push_back(axis++);
    } else {
      sliceAxis(window, axis++, has("begin_mask", i) ? Expr() : begins[i],
                has("end_mask", i) ? Expr() : ends[i], steps[i]);
    }
  }
  return window.of(x);
}

/// Zeros of `shape`, but for `values` in the slice.
static Expr spreadOverSlice(NodeContext &node, const Exprs &shape, Expr values) {
  Expr total = node.builder.integer(1);
  for (Expr size : shape)
    total = total * wide(size);
  Expr positions = stridedSliceOf(node, node.builder.iota(total, total.element()).reshape(shape));
  Expr zeros = values.like(0).broadcast(total);
  return node.builder
      .typed<ScatterOp>(zeros.type(), Combining::Replace, zeros, positions,
                        values.broadcast(positions.shape()))
      .reshape(shape);
}

static void convertStridedSliceAssign(NodeContext &node) {
  auto variable = node.resource<VariableType>(0);
  Exprs shape = node.shapeSource(0).shape();
  Expr values = spreadOverSlice(node, shape, node.input(4));
  Expr isInSlice = spreadOverSlice(node, shape, node.builder.integer(1, node.builder.getI8Type()))
                       .to(node.builder.getI1Type());
  UpdateOp update =
      optimizers::buildUpdate(node.builder, variable, {}, node.after(), [&](const Exprs &state) {
        return Exprs{isInSlice.select(values, state[0])};
      });
  node.happened(update.getDone(), variable);
  if (node.flow(0).isReference)
    node.forward(0);
}

static void convertSlice(NodeContext &node) {
  Expr x = node.input(0);
  SmallVector<Expr> begins = node.scalars(1);
  SmallVector<Expr> sizes = node.scalars(2);
  if (std::ssize(begins) != x.rank() || std::ssize(sizes) != x.rank())
    node.builder.fail("it has ", begins.size(), " begins and ", sizes.size(), " sizes for ",
                      x.getType());
  Window window(x);
  for (auto [start, size, begin, asked] : llvm::zip(window.starts, window.sizes, begins, sizes)) {
    start = wide(begin);
    size = asked.compare(Comparison::Equal, -1).select(size - start, wide(asked));
  }
  node.output(window.of(x));
}

static void convertUnpack(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis"), x.rank());
  Expr count = node.builder.integer(node.integer("num"));
  Expr fits = x.dim(axis).compare(Comparison::Equal, count);
  if (splatIntegerOf(fits) == 0 || node.integer("num") > UINT16_MAX)
    node.builder.fail("cannot unpack ", node.integer("num"), " tensors from ", x.getType());
  node.check(fits, "the axis to unpack has another size:", x.dim(axis));
  Window window(x);
  window.sizes[axis] = node.builder.integer(1);
  window.dropped = {axis};
  for (int64_t i = 0; i < node.integer("num"); ++i) {
    window.starts[axis] = node.builder.integer(i);
    node.output(window.of(x));
  }
}

static void split(NodeContext &node, Expr x, int64_t axis, const Exprs &sizes) {
  Expr total = node.builder.integer(0);
  for (Expr size : sizes)
    total = total + size;
  node.check(total.compare(Comparison::Equal, x.dim(axis)), "the parts do not add up to the size",
             x.dim(axis));
  Window window(x);
  for (Expr size : sizes) {
    window.sizes[axis] = size;
    node.output(window.of(x));
    window.starts[axis] = window.starts[axis] + size;
  }
}

static void convertSplit(NodeContext &node) {
  Expr x = node.input(1);
  int64_t axis = node.axis(node.constant(0), x.rank());
  int64_t count = node.integer("num_split");
  if (count < 1 || count > UINT16_MAX)
    node.builder.fail("cannot split into ", count, " parts");
  split(node, x, axis, Exprs(count, x.dim(axis) / node.builder.integer(count)));
}

static void convertSplitV(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.constant(2), x.rank());
  Exprs sizes = llvm::map_to_vector(node.scalars(1), wide);
  // A size of -1 takes what is left.
  Expr left = x.dim(axis);
  for (Expr size : sizes)
    left = left - apply<MaximumOp>(size, 0);
  for (Expr &size : sizes)
    size = size.compare(Comparison::Equal, -1).select(left, size);
  split(node, x, axis, sizes);
}

static void convertReverse(NodeContext &node) {
  Expr x = node.input(0);
  Window window(x);
  for (int64_t given : node.constants(1)) {
    int64_t axis = node.axis(given, x.rank());
    window.starts[axis] = window.sizes[axis] - 1;
    window.steps[axis] = -1;
  }
  node.output(window.of(x));
}

static void convertGather(NodeContext &node) {
  Expr table = node.flow(0).isResource() && !node.flow(0).isReference ? node.read(node.variable(0))
                                                                      : node.input(0);
  Expr indices = node.input(1);
  int64_t batchDims = node.integer("batch_dims");
  if (batchDims < 0)
    batchDims += indices.rank();
  int64_t axis =
      node.node.op() == "GatherV2" ? node.axis(node.constant(2), table.rank()) : batchDims;
  node.output(node.builder.make<GatherOp>(table, indices, axis, batchDims));
}

/// Gradients stitch shapes together. With known indices, that is a gather from all the data.
static void convertDynamicStitch(NodeContext &node) {
  size_t count = std::max<size_t>(node.numInputs() / 2, 1);
  SmallVector<Value> parts;
  std::map<int64_t, int64_t> sources;
  int64_t position = 0;
  for (size_t i = 0; i < count; ++i) {
    SmallVector<int64_t> indices = node.constants(i);
    Expr data = node.input(count + i);
    SmallVector<Expr> rows{node.builder.integer(std::ssize(indices))};
    llvm::append_range(rows,
                       llvm::drop_begin(data.shape(), std::min(node.input(i).rank(), data.rank())));
    parts.push_back(data.reshape(rows));
    for (int64_t index : indices)
      sources[index] = position++;
  }
  if (!sources.empty() &&
      (sources.begin()->first != 0 || sources.rbegin()->first != std::ssize(sources) - 1))
    node.builder.fail("its indices must cover the result");
  auto order =
      llvm::map_to_vector(sources, [&](auto entry) { return node.builder.integer(entry.second); });
  node.output(node.builder.make<GatherOp>(node.builder.make<ConcatOp>(parts, 0),
                                          node.builder.pack(order, node.builder.getI64Type()), 0,
                                          0));
}

static void convertUnique(NodeContext &node) {
  Expr x = node.input(0);
  auto op = node.builder.emit<UniqueOp>(x.type().clone({ShapedType::kDynamic}),
                                        x.type().clone(node.builder.getI64Type()), x);
  node.output(op.getValues());
  node.output(node.builder(op.getPositions()).to(node.element("out_idx", tf::DT_INT32)));
}

/// Rows with a negative id are dropped: they go to an extra first segment, which is cut off.
static void convertUnsortedSegmentSum(NodeContext &node) {
  Expr data = node.input(0);
  Expr ids = wide(node.input(1));
  Expr count = wide(node.input(2));
  if (count.rank() != 0 || ids.rank() > data.rank())
    node.builder.fail(
        "it needs a scalar number of segments, and ids of no higher rank than its data");
  node.check(ids.compare(Comparison::Less, count),
             "a segment id is out of range; the number of segments and the ids are", {count, ids});
  Exprs shape{count + 1};
  llvm::append_range(shape, llvm::drop_begin(data.shape(), ids.rank()));
  Expr zeros = data.like(0).broadcast(shape);
  Expr sums = node.builder.typed<ScatterOp>(zeros.type(), Combining::Add, zeros,
                                            apply<MaximumOp>(ids + 1, 0), data);
  Window window(sums);
  window.starts[0] = node.builder.integer(1);
  window.sizes[0] = count;
  node.output(window.of(sums));
}

void addSlicingOps(ConverterTable &table) {
  table.add("Unique", convertUnique, "y idx");
  table.add("UnsortedSegmentSum", convertUnsortedSegmentSum);
  table.add("Where", [](Expr x) { return apply<NonzeroOp>(x.to(x.builder().getI1Type())); });
  table.add("StridedSlice",
            [](NodeContext &node) { node.output(stridedSliceOf(node, node.input(0))); });
  table.add("StridedSliceGrad", [](NodeContext &node) {
    node.output(spreadOverSlice(node, node.scalars(0), node.input(4)));
  });
  table.add("StridedSliceAssign ResourceStridedSliceAssign", convertStridedSliceAssign);
  table.add("Slice", convertSlice);
  table.add("Unpack", convertUnpack);
  table.add("Split", convertSplit);
  table.add("SplitV", convertSplitV);
  table.add("ReverseV2", convertReverse);
  table.add("Gather GatherV2 ResourceGather", convertGather);
  table.add("DynamicStitch ParallelDynamicStitch", convertDynamicStitch);
}

} // namespace dtf::import
