// Ops that take parts of tensors.

#include "SparseTensors.h"

#include "dtf/Dialect/Optimizers.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// A slice of every axis, and the axes that are then dropped or added.
struct Part {
  explicit Part(Expr x) : sizes(x.shape()), steps(x.rank(), 1) {
    starts.assign(x.rank(), x.builder().integer(0));
  }

  Expr of(Expr x) const {
    x = x.slice(starts, sizes, steps);
    for (auto [axis, indices] : gathered)
      x = x.gather(indices, axis);
    return x.squeeze(dropped).expandDims(added);
  }

  /// How many of the first axes are not taken whole.
  int64_t numCutAxes(Expr x) const {
    Dims dims;
    int64_t count = x.rank();
    auto isWhole = [&](int64_t axis) {
      return splatIntegerOf(starts[axis]) == 0 && steps[axis] == 1 &&
             dims.heldBy(sizes[axis]) == dims.of(x, axis) &&
             !llvm::is_contained(llvm::make_first_range(gathered), axis);
    };
    while (count > 0 && isWhole(count - 1))
      --count;
    return count;
  }

  /// Its places among the first `count` axes of `x`, as if those were one, and `values` as the rows
  /// to put there.
  std::pair<Expr, Expr> rowsIn(Expr x, int64_t count, Expr values) const {
    Expr places = x.builder().integer(0);
    for (int64_t axis = 0; axis < count; ++axis) {
      Expr along = starts[axis] + (x.builder().iota(sizes[axis], places.element()) * steps[axis]);
      for (auto [own, indices] : gathered)
        along = own == axis ? indices : along;
      places = (places * x.dim(axis)).expandDims(axis) + along;
    }
    Exprs shape = withRowsOf(places.shape(), x, count);
    Exprs seen = places.like(0).broadcast(shape).squeeze(dropped).expandDims(added).shape();
    return {places, values.broadcast(seen).reshape(shape)};
  }

  /// `x` with this part replaced. It happens in place, unless `x` is still in use.
  Expr replacedIn(Expr x, Expr values) const {
    int64_t count = numCutAxes(x);
    auto [places, rows] = rowsIn(x, count, values);
    return x.reshape(withRowsOf({x.count(llvm::to_vector(llvm::seq(count)))}, x, count))
        .scatter(Combining::Replace, places, rows)
        .reshape(x.shape());
  }

  SmallVector<Expr> starts, sizes;
  SmallVector<int64_t> steps, dropped, added;
  /// The axes whose steps depend on data, with the indices that those lead to.
  SmallVector<std::pair<int64_t, Expr>> gathered;
};

} // namespace

static Expr fromEndIfNegative(Expr index, Expr size) {
  return index.compare(Comparison::Less, 0).select(index + size, index);
}

/// Python's rules for `begin:end:step`, where a null bound was left out.
static void sliceAxis(Part &part, int64_t axis, Expr begin, Expr end, int64_t step) {
  Expr size = part.sizes[axis];
  Expr low = size.like(step > 0 ? 0 : -1);
  Expr high = step > 0 ? size : size - 1;
  auto bound = [&](Expr given, Expr fallback) {
    if (!given || (step > 0 && splatIntegerOf(given) == 0))
      return given ? low : fallback;
    return apply<MinimumOp>(apply<MaximumOp>(fromEndIfNegative(given.wide(), size), low), high);
  };
  Expr first = bound(begin, step > 0 ? low : high);
  Expr last = bound(end, step > 0 ? high : low);
  part.starts[axis] = first;
  part.steps[axis] = step;
  if (step != 1 || splatIntegerOf(first) != 0 || last != size)
    part.sizes[axis] =
        apply<MaximumOp>(-apply<FloorDivOp>(first - last, size.builder().integer(step)), 0);
}

/// The same for a step that depends on data, and that is not 0.
static void gatherAxis(Part &part, int64_t axis, Expr begin, Expr end, Expr step) {
  Expr size = part.sizes[axis];
  Expr rises = step.compare(Comparison::Greater, 0);
  Expr low = rises.select(size.like(0), size.like(-1));
  Expr high = size + low;
  auto bound = [&](Expr given, Expr fallback) {
    return given ? apply<MinimumOp>(apply<MaximumOp>(fromEndIfNegative(given.wide(), size), low),
                                    high)
                 : fallback;
  };
  Expr first = bound(begin, rises.select(low, high));
  Expr last = bound(end, rises.select(high, low));
  Expr count = apply<MaximumOp>(-apply<FloorDivOp>(first - last, step), 0);
  part.gathered.emplace_back(axis, first + (size.builder().iota(count, size.element()) * step));
}

/// The part of `x` that the inputs 1 to 3 and the masks describe.
static Part stridedPartOf(NodeContext &node, Expr x) {
  SmallVector<Expr> begins = node.scalars(1);
  SmallVector<Expr> ends = node.scalars(2);
  SmallVector<Expr> steps = node.scalars(3);
  int64_t count = std::ssize(steps);
  if (std::ssize(begins) != count || std::ssize(ends) != count ||
      llvm::any_of(steps, [](Expr step) { return splatIntegerOf(step) == 0; }) || count > 32)
    node.builder.fail("it needs as many begins and ends as strides, and no stride of 0");
  auto has = [&](const char *mask, int64_t index) {
    return ((node.integer(mask) >> index) & 1) != 0;
  };
  int64_t named = llvm::count_if(llvm::seq(count), [&](int64_t i) {
    return !has("ellipsis_mask", i) && !has("new_axis_mask", i);
  });
  if (named > x.rank())
    node.builder.fail("it has ", named, " indices for ", x.getType());

  Part part(x);
  int64_t axis = 0;
  int64_t skipped = x.rank() - named;
  for (int64_t i = 0; i < count; ++i) {
    if (!splatIntegerOf(steps[i]))
      node.check(steps[i].compare(Comparison::NotEqual, 0), "a stride is 0");
    Expr begin = has("begin_mask", i) ? Expr() : begins[i];
    Expr end = has("end_mask", i) ? Expr() : ends[i];
    if (has("ellipsis_mask", i)) {
      axis += std::exchange(skipped, 0);
    } else if (has("new_axis_mask", i)) {
      part.added.push_back(axis - std::ssize(part.dropped) + std::ssize(part.added));
    } else if (has("shrink_axis_mask", i)) {
      part.starts[axis] = fromEndIfNegative(begins[i].wide(), part.sizes[axis]);
      part.sizes[axis] = node.builder.integer(1);
      part.dropped.push_back(axis++);
    } else if (std::optional<int64_t> step = splatIntegerOf(steps[i])) {
      sliceAxis(part, axis++, begin, end, *step);
    } else {
      Expr isZero = steps[i].compare(Comparison::Equal, 0);
      // The check may run later than the division.
      gatherAxis(part, axis++, begin, end, isZero.select(steps[i].like(1), steps[i]).wide());
    }
  }
  return part;
}

/// An index that stands alone is not clamped, and would lead into another row.
static Part checkedPartOf(NodeContext &node, Expr x) {
  Part part = stridedPartOf(node, x);
  for (int64_t axis : part.dropped)
    node.checkIndices(part.starts[axis], x.dim(axis), strCat("the index along axis ", axis));
  return part;
}

static void convertStridedSliceGradient(NodeContext &node) {
  Expr values = node.input(4);
  Expr zeros = values.like(0).broadcast(node.scalars(0));
  node.output(stridedPartOf(node, zeros).replacedIn(zeros, values));
}

static void convertStridedSliceAssign(NodeContext &node) {
  auto variable = node.resource<VariableType>(0);
  Expr whole = node.shapeSource(0), given = node.input(4);
  Part part = checkedPartOf(node, whole);
  if (whole.rank() > 0 && part.numCutAxes(whole) <= 1) {
    auto [places, rows] = part.rowsIn(whole, 1, given);
    node.happened(
        node.builder.emit<AssignRowsOp>(Combining::Replace, variable, places, rows, node.after()),
        variable);
  } else {
    auto spread = [&](Expr x) { return part.replacedIn(x.like(0).broadcast(whole.shape()), x); };
    Expr values = spread(given);
    Expr isInSlice = spread(node.builder.integer(1, node.builder.getI1Type()));
    UpdateOp update =
        optimizers::buildUpdate(node.builder, variable, {}, node.after(), [&](const Exprs &state) {
          return Exprs{isInSlice.select(values, state[0])};
        });
    node.happened(update.getDone(), variable);
  }
  if (node.flow(0).isReference)
    node.forward(0);
}

/// XLA moves a window that sticks out back inside.
static Part windowAt(NodeContext &node, Expr x, size_t startsInput, ArrayRef<Expr> sizes) {
  Exprs starts = node.scalars(startsInput);
  if (std::ssize(starts) != x.rank() || std::ssize(sizes) != x.rank())
    node.builder.fail("it has ", starts.size(), " starts and ", sizes.size(), " sizes for ",
                      x.getType());
  Part part(x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    part.sizes[axis] = sizes[axis].wide();
    if (Dims dims; dims.heldBy(part.sizes[axis]) == dims.of(x, axis))
      continue;
    Expr room = x.dim(axis) - part.sizes[axis];
    node.check(room.compare(Comparison::GreaterEqual, 0),
               "the slice is larger than the tensor:", {part.sizes[axis], x.dim(axis)});
    part.starts[axis] = apply<MaximumOp>(apply<MinimumOp>(starts[axis].wide(), room), 0);
  }
  return part;
}

static void convertRoll(NodeContext &node) {
  Expr x = node.input(0);
  Exprs shifts = node.scalars(1);
  SmallVector<int64_t> axes = node.constants(2);
  if (shifts.size() != axes.size())
    node.builder.fail("it has ", shifts.size(), " shifts for ", axes.size(), " axes");
  for (auto [shift, given] : llvm::zip(shifts, axes)) {
    int64_t axis = node.axis(given, x.rank());
    Expr size = x.dim(axis);
    Expr moved = apply<FloorModOp>(shift.wide(), apply<MaximumOp>(size, 1));
    x = concat({x.sliceAlong(axis, size - moved, moved),
                x.sliceAlong(axis, size.like(0), size - moved)},
               axis)
            .reshape(x.shape());
  }
  node.output(x);
}

static void convertSlice(NodeContext &node) {
  Expr x = node.input(0);
  SmallVector<Expr> begins = node.scalars(1);
  SmallVector<Expr> sizes = node.scalars(2);
  if (std::ssize(begins) != x.rank() || std::ssize(sizes) != x.rank())
    node.builder.fail("it has ", begins.size(), " begins and ", sizes.size(), " sizes for ",
                      x.getType());
  Part part(x);
  for (auto [start, size, begin, asked] : llvm::zip(part.starts, part.sizes, begins, sizes)) {
    start = begin.wide();
    size = asked.compare(Comparison::Equal, -1).select(size - start, asked.wide());
  }
  node.output(part.of(x));
}

static void convertUnpack(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis"), x.rank());
  Expr count = node.builder.integer(node.integer("num"));
  Expr fits = x.dim(axis).compare(Comparison::Equal, count);
  if (splatIntegerOf(fits) == 0 || node.integer("num") > UINT16_MAX)
    node.builder.fail("cannot unpack ", node.integer("num"), " tensors from ", x.getType());
  node.check(fits, "the axis to unpack has another size:", x.dim(axis));
  Part part(x);
  part.sizes[axis] = node.builder.integer(1);
  part.dropped = {axis};
  for (int64_t i = 0; i < node.integer("num"); ++i) {
    part.starts[axis] = node.builder.integer(i);
    node.output(part.of(x));
  }
}

static void split(NodeContext &node, Expr x, int64_t axis, const Exprs &sizes) {
  Expr total = node.builder.integer(0);
  for (Expr size : sizes)
    total = total + size;
  node.check(total.compare(Comparison::Equal, x.dim(axis)), "the parts do not add up to the size",
             x.dim(axis));
  Part part(x);
  for (Expr size : sizes) {
    part.sizes[axis] = size;
    node.output(part.of(x));
    part.starts[axis] = part.starts[axis] + size;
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
  Exprs sizes = llvm::map_to_vector(node.scalars(1), std::mem_fn(&Expr::wide));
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
  Part part(x);
  // The first version has a flag for each axis.
  bool hasFlags = node.node.op() == "Reverse";
  for (auto [position, given] : llvm::enumerate(node.constants(1))) {
    if (hasFlags && given == 0)
      continue;
    int64_t axis = node.axis(hasFlags ? static_cast<int64_t>(position) : given, x.rank());
    part.starts[axis] = part.sizes[axis] - 1;
    part.steps[axis] = -1;
  }
  node.output(part.of(x));
}

void addSlicingOps(ConverterTable &table) {
  table.add("StridedSlice", [](NodeContext &node) {
    Expr x = node.input(0);
    node.output(stridedPartOf(node, x).of(x));
  });
  table.add("StridedSliceGrad", convertStridedSliceGradient);
  table.add("TensorStridedSliceUpdate", [](NodeContext &node) {
    Expr x = node.input(0), values = node.input(4);
    node.output(checkedPartOf(node, x).replacedIn(x, values));
  });
  table.add("XlaDynamicSlice", [](NodeContext &node) {
    Expr x = node.input(0);
    node.output(windowAt(node, x, 1, node.scalars(2)).of(x));
  });
  table.add("XlaDynamicUpdateSlice", [](NodeContext &node) {
    Expr x = node.input(0), values = node.input(1);
    node.output(windowAt(node, x, 2, values.shape()).replacedIn(x, values));
  });
  table.add("Roll", convertRoll);
  table.add("StridedSliceAssign ResourceStridedSliceAssign", convertStridedSliceAssign);
  table.add("Slice", convertSlice);
  table.add("Unpack", convertUnpack);
  table.add("Split", convertSplit);
  table.add("SplitV", convertSplitV);
  table.add("Reverse ReverseV2", convertReverse);
}

} // namespace dtf::import::tensorflow
