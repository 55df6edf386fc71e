// Ops that cut windows out of a tensor, or put margins around it.

#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

/// Counts a negative bound from the end, and brings it within [low, high].
static Expr boundOf(Expr given, Expr size, Expr low, Expr high) {
  // Exporters write the limits of an integer type for "as far as it goes".
  if (std::optional<int64_t> known = splatIntegerOf(given);
      known && (*known >= INT32_MAX || *known <= -INT32_MAX))
    return *known > 0 ? high : low;
  return lesserOf(greaterOf(wrapped(given, size), low), high);
}

static Exprs boundsOf(NodeContext &node, size_t index, StringRef name) {
  if (node.has(index))
    return node.sizes(index);
  return llvm::map_to_vector<3>(node.required(name).ints(),
                                [&](int64_t each) { return node.builder.integer(each); });
}

static void convertSlice(NodeContext &node) {
  Expr x = node.input(0), zero = node.builder.integer(0);
  Exprs firsts = boundsOf(node, 1, "starts"), ends = boundsOf(node, 2, "ends");
  Integers axes = node.axes(
      node.constantsOrAttribute(3, "axes").value_or(axesFrom(0, std::ssize(firsts))), x.rank());
  Integers given = node.has(4) ? node.constants(4) : Integers(axes.size(), 1);
  if (!llvm::all_equal({firsts.size(), ends.size(), axes.size(), given.size()}) ||
      llvm::is_contained(given, 0))
    node.builder.fail("it needs as many starts, ends, axes and steps, and no step of 0");
  Exprs starts(x.rank(), zero), sizes = x.shape();
  Integers steps(x.rank(), 1);
  for (auto [axis, first, last, asked] : llvm::zip(axes, firsts, ends, given)) {
    int64_t step = steps[axis] = std::clamp<int64_t>(asked, -INT32_MAX, INT32_MAX);
    Expr size = sizes[axis], high = step > 0 ? size : size - 1;
    Expr start = boundOf(first, size, zero, high),
         end = boundOf(last, size, step > 0 ? zero : zero - 1, high);
    Expr span = greaterOf(simplifySize(step > 0 ? end - start : start - end), zero);
    starts[axis] = start;
    sizes[axis] = (span + (std::abs(step) - 1)) / std::abs(step);
  }
  node.output(x.slice(starts, sizes, steps));
}

static void convertSplit(NodeContext &node) {
  Expr x = node.input(0), start = node.builder.integer(0);
  int64_t axis = node.axis(node.integer("axis", 0), x.rank());
  int64_t count = node.count("num_outputs", node.node.output_size());
  Exprs sizes = node.has(1) || node.attribute("split") ? boundsOf(node, 1, "split") : Exprs();
  if (count != node.node.output_size() || (!sizes.empty() && std::ssize(sizes) != count))
    node.builder.fail("it has ", node.node.output_size(), " outputs for ",
                      sizes.empty() ? count : std::ssize(sizes), " parts");
  // Only the last part may be shorter.
  Expr usual = (x.dim(axis) + (count - 1)) / count;
  for (int64_t part = 0; part < count; ++part) {
    Expr size = !sizes.empty() ? sizes[part] : part + 1 < count ? usual : x.dim(axis) - start;
    node.output(x.sliceAlong(axis, start, size));
    start = start + size;
  }
  if (!sizes.empty())
    node.check(start.compare(Comparison::Equal, x.dim(axis)),
               "its parts do not add up to the size of its axis:", {start, x.dim(axis)});
}

static Expr padByRepeating(Expr x, int64_t axis, Expr before, Expr after, StringRef mode) {
  Expr zero = before.like(0);
  x = padAlong(x, axis, lesserOf(before, zero), lesserOf(after, zero), x.like(0));
  before = greaterOf(before, zero);
  Expr size = x.dim(axis), places = upTo(size + before + greaterOf(after, zero)) - before;
  if (mode == "edge")
    return x.gather(clamp(places, zero, size - 1), axis);
  Expr period = apply<MaximumOp>(mode == "wrap" ? size : 2 * (size - 1), 1);
  places = apply<FloorModOp>(places, period);
  return x.gather(mode == "wrap" ? places : apply<MinimumOp>(places, period - places), axis);
}

static Integers axesOrAll(NodeContext &node, size_t index, int64_t rank) {
  return node.axes(node.constantsOrAttribute(index, "axes").value_or(axesFrom(0, rank)), rank);
}

static void convertPad(NodeContext &node) {
  Expr x = node.input(0);
  Exprs pads = boundsOf(node, 1, "pads");
  Integers axes = axesOrAll(node, 3, x.rank());
  if (pads.size() != 2 * axes.size())
    node.builder.fail("it has ", pads.size(), " pads for ", axes.size(), " axes");
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  bool hasFiller = node.has(2) && splatIntegerOf(node.input(2).count()) != 0;
  Expr filler = hasFiller ? node.scalar(2) : x.like(node.real("value", 0));
  // A gather of whole pixels is fast, and stays in the order that convolutions have.
  bool turns = mode != "constant" && x.rank() == 4;
  x = turns ? x.moveAxes(1, 1, 3) : x;
  for (auto [index, given] : llvm::enumerate(axes)) {
    Expr before = pads[index], after = pads[index + axes.size()];
    int64_t axis = turns ? std::array{0, 3, 1, 2}[given] : given;
    if (splatIntegerOf(before) != 0 || splatIntegerOf(after) != 0)
      x = mode == "constant" ? padAlong(x, axis, before, after, filler)
                             : padByRepeating(x, axis, before, after, mode);
  }
  node.output(turns ? x.moveAxes(3, 1, 1) : x);
}

static void convertCenterCropPad(NodeContext &node) {
  Expr x = node.input(0);
  Exprs sizes = node.sizes(1);
  Integers axes = axesOrAll(node, 2, x.rank());
  if (sizes.size() != axes.size())
    node.builder.fail("it has ", sizes.size(), " sizes for ", axes.size(), " axes");
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    Expr more = size - x.dim(axis);
    x = padAlong(x, axis, more / 2, more - (more / 2), x.like(0));
  }
  node.output(x);
}

static void convertTrilu(NodeContext &node) {
  Expr x = node.input(0);
  Expr diagonal = upTo(x.dim(node.axis(-2, x.rank()))).expandDims(1);
  diagonal = node.has(1) ? diagonal + node.scalar(1).wide() : diagonal;
  Comparison kept = node.flag("upper", true) ? Comparison::GreaterEqual : Comparison::LessEqual;
  node.output(zeroUnless(upTo(x.dim(x.rank() - 1)).compare(kept, diagonal), x));
}

void addSlicingOps(ConverterTable &table) {
  table.add("Slice", convertSlice);
  table.add("Split", convertSplit);
  table.add("Pad", convertPad);
  table.add("CenterCropPad", convertCenterCropPad);
  table.add("Trilu", convertTrilu);
}

} // namespace dtf::import::onnx
