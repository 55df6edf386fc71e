// Ops that read or write elements at given positions.

#include "Formulas.h"
#include "Quantization.h"

using namespace mlir;

namespace dtf::import::onnx {

static void convertGather(NodeContext &node) {
  Expr table = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), table.rank());
  Expr indices = wrapped(node.input(1), table.dim(axis));
  Expr rows = node.flow(0).quantized ? node.flow(0).quantized->gather(indices, axis) : Expr();
  node.output(rows ? rows : table.gather(indices, axis));
}

/// Where in the flattened `data` each index points, which stands for its own position but along
/// `axis`.
static Expr flatPositions(NodeContext &node, Expr data, Expr indices, int64_t axis) {
  if (indices.rank() != data.rank())
    node.builder.fail("its indices ", indices.getType(), " differ in rank from ", data.getType());
  Expr flat = node.builder.integer(0);
  for (int64_t own : llvm::seq(data.rank())) {
    if (own != axis)
      node.check(indices.dim(own).compare(Comparison::LessEqual, data.dim(own)),
                 "the indices are larger than the data along another axis:",
                 {indices.dim(own), data.dim(own)});
    flat = (flat * data.dim(own)) + (own == axis ? checkedIndices(node, indices, data.dim(axis))
                                                 : along(upTo(indices.dim(own)), own, data.rank()));
  }
  return flat;
}

static void convertGatherElements(NodeContext &node) {
  Expr data = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), data.rank());
  node.output(data.flatten().gather(flatPositions(node, data, node.input(1), axis)));
}

/// Joins the axes of `data` from `first` on that rows of coordinates run over, and numbers those.
static std::pair<Expr, Expr> byCoordinates(NodeContext &node, Expr data, Expr coordinates,
                                           int64_t first) {
  int64_t depth = node.staticSize(coordinates, -1), last = coordinates.rank() - 1;
  if (first < 0 || first > last || depth < 1 || first + depth > data.rank())
    node.builder.fail("the indices ", coordinates.getType(), " do not fit ", data.getType());
  Expr flat = node.builder.integer(0);
  for (int64_t own = 0; own < depth; ++own) {
    Expr size = data.dim(first + own);
    flat = (flat * size) +
           checkedIndices(node, sliceOf(coordinates, last, own, 1).squeeze(last), size);
  }
  return {regroup(data, first, depth, data.count(axesFrom(first, first + depth))), flat};
}

static void convertGatherND(NodeContext &node) {
  int64_t batchDims = node.integer("batch_dims", 0);
  auto [rows, indices] = byCoordinates(node, node.input(0), node.input(1), batchDims);
  node.output(rows.gather(indices, batchDims, batchDims));
}

static Expr scatterWithReduction(NodeContext &node, Expr base, Expr indices, Expr rows) {
  StringRef how = node.choice("reduction", {"none", "add", "max", "min"});
  return base.scatter(how == "none"  ? Combining::Replace
                      : how == "add" ? Combining::Add
                      : how == "max" ? Combining::Max
                                     : Combining::Min,
                      indices, rows);
}

static void convertScatterElements(NodeContext &node) {
  Expr data = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), data.rank());
  Expr positions = flatPositions(node, data, node.input(1), axis);
  node.output(
      scatterWithReduction(node, data.flatten(), positions, node.input(2)).reshape(data.shape()));
}

static void convertScatterND(NodeContext &node) {
  Expr data = node.input(0);
  auto [rows, indices] = byCoordinates(node, data, node.input(1), 0);
  node.output(scatterWithReduction(node, rows, indices, node.input(2)).reshape(data.shape()));
}

static void convertTensorScatter(NodeContext &node) {
  Expr cache = node.input(0), update = node.input(1, cache.rank());
  int64_t axis = node.axis(node.integer("axis", -2), cache.rank());
  if (axis == 0)
    node.builder.fail("its axis cannot be that of the batch");
  Expr length = cache.dim(axis), places = upTo(update.dim(axis));
  if (node.has(2))
    places = places + node.input(2, 1).wide().expandDims(1);
  places = node.choice("mode", {"linear", "circular"}) == "circular"
               ? apply<FloorModOp>(places, length)
               : checkedIndices(node, places, length);
  Expr turned = cache.moveAxes(axis, 1, 1);
  Expr written =
      regroup(turned, 0, 2, cache.dim(0) * length)
          .scatter(Combining::Replace, (upTo(cache.dim(0)).expandDims(1) * length) + places,
                   update.moveAxes(axis, 1, 1));
  node.output(written.reshape(turned.shape()).moveAxes(1, 1, axis));
}

static void convertNonZero(NodeContext &node) {
  Expr x = node.input(0).to(node.builder.getI1Type());
  node.output(node.builder.make<NonzeroOp>(x.rank() == 0 ? x.expandDims(0) : x).transpose({1, 0}));
}

static void convertCompress(NodeContext &node) {
  Expr x = node.attribute("axis") ? node.input(0) : node.input(0).flatten();
  Expr kept = node.builder.make<NonzeroOp>(node.input(1, 1)).squeeze(1);
  node.output(x.gather(kept, node.axis(node.integer("axis", 0), x.rank())));
}

static void convertOneHot(NodeContext &node) {
  Type wide = node.builder.getI64Type();
  Expr depth = converted(node.scalar(1), wide), values = node.input(2, 1);
  Expr indices = wrapped(node.input(0).to(wide), depth);
  int64_t axis = node.axis(node.integer("axis", -1), indices.rank() + 1);
  node.output(
      indices.expandDims(axis)
          .compare(Comparison::Equal, along(upTo(depth), axis, indices.rank() + 1))
          .select(sliceOf(values, 0, 1, 1).squeeze(0), sliceOf(values, 0, 0, 1).squeeze(0)));
}

static void convertReverseSequence(NodeContext &node) {
  Expr x = node.input(0), lengths = node.input(1, 1).wide().expandDims(1);
  int64_t batch = node.integer("batch_axis", 1);
  if (x.rank() < 2 || batch < 0 || batch > 1 || node.integer("time_axis", 0) != 1 - batch)
    node.builder.fail("its first two axes must be the batch and the time");
  x = x.moveAxes(batch, 1, 0);
  Expr times = upTo(x.dim(1));
  Expr sources = times.compare(Comparison::Less, lengths).select(lengths - 1 - times, times);
  node.output(x.gather(sources, 1, 1).moveAxes(0, 1, batch));
}

void addIndexingOps(ConverterTable &table) {
  table.add("Scatter ScatterElements", convertScatterElements);
  table.add("Gather", convertGather);
  table.add("GatherElements", convertGatherElements);
  table.add("GatherND", convertGatherND);
  table.add("ScatterND", convertScatterND);
  table.add("TensorScatter", convertTensorScatter);
  table.add("NonZero", convertNonZero);
  table.add("Compress", convertCompress);
  table.add("OneHot", convertOneHot);
  table.add("ReverseSequence", convertReverseSequence);
}

} // namespace dtf::import::onnx
