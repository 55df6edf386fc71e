// A ragged tensor is its values, and for each ragged axis the splits that divide the next into
// rows.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// For each of `count` values, its index along the first axis and along each ragged one.
static Exprs coordinatesOf(const Exprs &nested, Expr count) {
  Exprs coordinates;
  Expr items = count.builder().iota(count, count.element());
  for (Expr splits : llvm::reverse(nested)) {
    Expr rows = rowIdsOf(splits, count).gather(items);
    coordinates.insert(coordinates.begin(), items - splits.gather(rows));
    items = rows;
    count = splits.dim(0) - 1;
  }
  coordinates.insert(coordinates.begin(), items);
  return coordinates;
}

/// The sizes of the smallest dense tensor that holds it, along the same axes.
static Exprs boundsOf(const Exprs &nested) {
  Exprs sizes{nested.front().dim(0) - 1};
  for (Expr splits : nested)
    sizes.push_back(apply<MaximumOp>(lengthsOf(splits).reduceAll(Reduction::Max), 0));
  return sizes;
}

static size_t levelsBefore(NodeContext &node, size_t otherInputs) {
  if (node.numInputs() <= otherInputs)
    node.builder.fail("a ragged tensor needs row splits");
  return node.numInputs() - otherInputs;
}

static void convertRaggedRange(NodeContext &node) {
  Exprs bounds{node.input(0), node.input(1), node.input(2)};
  Expr count;
  for (Expr bound : bounds) {
    if (bound.rank() > 1)
      node.builder.fail("it needs scalars or vectors, but has ", bound.getType());
    if (bound.rank() == 1 && count)
      checkEqual(node, count, bound.dim(0), "the starts, limits and deltas differ in number:");
    else if (bound.rank() == 1)
      count = bound.dim(0);
  }
  for (Expr &bound : bounds)
    bound = afterChecks(node, bound).broadcast(count ? count : node.builder.integer(1));
  Expr starts = bounds[0], limits = bounds[1], deltas = bounds[2];
  node.check(deltas.compare(Comparison::NotEqual, 0), "a delta is 0:", deltas);
  Expr lengths;
  if (isa<FloatType>(starts.element())) {
    lengths = apply<CeilOp>((limits - starts) / deltas).wide();
  } else {
    Expr divisors = deltas.compare(Comparison::Equal, 0).select(deltas.like(1), deltas).wide();
    lengths = -apply<FloorDivOp>(starts.wide() - limits.wide(), divisors);
  }
  Expr splits = splitsOf(apply<MaximumOp>(lengths, 0));
  Expr total = splits.gather(lengths.dim(0));
  Expr rows = rowIdsOf(splits, total);
  Expr steps = (rows.positions() - splits.gather(rows)).to(starts.element());
  node.output(splits.to(node.element("Tsplits", tf::DT_INT64)));
  node.output(starts.gather(rows) + (steps * deltas.gather(rows)));
}

static void convertRaggedGather(NodeContext &node) {
  size_t levels = levelsBefore(node, 2);
  Exprs nested = nestedSplitsInput(node, levels);
  Expr indices = node.input(levels + 1);
  Type index = node.element("Tsplits", tf::DT_INT64);
  node.checkIndices(indices, nested.front().dim(0) - 1, "an index");
  // The indices' own axes become ragged ones whose rows are all alike.
  Expr rows = node.builder.integer(1);
  for (int64_t axis = 1; axis < indices.rank(); ++axis) {
    rows = rows * indices.dim(axis - 1);
    node.output((node.builder.iota(rows + 1, rows.element()) * indices.dim(axis)).to(index));
  }
  if (indices.rank() == 0)
    node.builder.fail("its indices must not be a scalar");
  Expr items = afterChecks(node, indices).flatten().wide();
  for (Expr splits : nested) {
    Expr starts = splits.gather(items);
    Expr taken = splitsOf(splits.gather(items + 1) - starts);
    Expr owners = rowIdsOf(taken, taken.gather(items.dim(0)));
    items = starts.gather(owners) + owners.positions() - taken.gather(owners);
    node.output(taken.to(index));
  }
  node.output(node.input(levels).gather(items));
}

static void convertToSparse(NodeContext &node) {
  size_t levels = levelsBefore(node, 1);
  Exprs nested = nestedSplitsInput(node, levels);
  Expr values = node.input(levels);
  Type index = node.builder.getI64Type();
  Expr indices =
      node.builder.make<PackOp>(llvm::to_vector_of<Value>(coordinatesOf(nested, values.dim(0))), 1);
  if (values.rank() > 1) {
    Expr inner = apply<NonzeroOp>(
        node.builder.integer(1, node.builder.getI1Type()).broadcast(values.shape()));
    indices = concat({indices.gather(columnOf(inner, 0)), trimmed(inner, 1, 1, 0)}, 1);
  }
  outputSparse(node, {indices, values.flatten(),
                      node.builder.pack(withRowsOf(boundsOf(nested), values, 1), index)});
}

/// `RaggedTensorToTensor` has splits or row ids for each axis, perhaps after the number of rows.
static Exprs partitionsInput(NodeContext &node, Expr values) {
  constexpr size_t first = 3;
  const auto &kinds = node.attribute("row_partition_types").list().s();
  if (std::cmp_not_equal(kinds.size() + first, node.numInputs()))
    node.builder.fail("it has ", kinds.size(), " kinds of partition for ", node.numInputs(),
                      " inputs");
  Exprs nested;
  Expr rows;
  for (int level = 0; level < kinds.size(); ++level) {
    if (kinds[level] == "FIRST_DIM_SIZE" && level == 0) {
      rows = rankedInput(node, first, 0, "the number of rows").wide();
    } else if (kinds[level] == "ROW_SPLITS") {
      Expr splits = rankedInput(node, first + level, 1, "row splits").wide();
      Expr count = level + 1 == kinds.size() ? values.dim(0) : splits.reduceAll(Reduction::Max);
      nested.push_back(splitsInput(node, first + level, count));
      rows = count;
    } else if (kinds[level] == "VALUE_ROWIDS" && rows) {
      Expr ids = rankedInput(node, first + level, 1, "the row ids");
      node.check(lengthsOf(ids).compare(Comparison::GreaterEqual, 0),
                 "the row ids are not increasing:", ids);
      nested.push_back(splitsOf(countsOf(ids, rows, rows.element())));
      rows = ids.dim(0);
    } else {
      node.builder.fail("partition ", level, " cannot be of the kind '", kinds[level], "'");
    }
  }
  if (nested.empty())
    node.builder.fail("a ragged tensor needs row splits or row ids");
  checkEqual(node, rows, values.dim(0), "the rows and the values differ in their number of items:");
  return nested;
}

/// The asked shape is a scalar -1, or has -1 wherever the longest row decides.
static void convertToTensor(NodeContext &node) {
  Expr values = node.input(1);
  Exprs nested = partitionsInput(node, values);
  Exprs sizes = boundsOf(nested);
  if (node.input(0).rank() > 0) {
    SmallVector<Expr> asked = node.scalars(0);
    if (std::ssize(asked) != std::ssize(nested) + values.rank())
      node.builder.fail("the shape has ", asked.size(), " sizes for a ragged tensor of rank ",
                        nested.size() + values.rank());
    for (auto [axis, size] : llvm::enumerate(asked)) {
      Expr isOpen = size.compare(Comparison::Less, 0);
      if (axis >= sizes.size()) {
        Expr own = values.dim(static_cast<int64_t>(axis - nested.size()));
        node.check(apply<OrOp>(isOpen, size.wide().compare(Comparison::Equal, own)),
                   "the shape and the values differ in a size:", {size, own});
      } else if (splatIntegerOf(isOpen) != 1) {
        sizes[axis] =
            splatIntegerOf(isOpen) == 0 ? size.wide() : isOpen.select(sizes[axis], size.wide());
      }
    }
  }
  Expr flat = node.builder.integer(0), count = node.builder.integer(1);
  Expr isInside = node.builder.integer(1, node.builder.getI1Type());
  for (auto [coordinate, size] : llvm::zip(coordinatesOf(nested, values.dim(0)), sizes)) {
    isInside = apply<AndOp>(isInside, coordinate.compare(Comparison::Less, size));
    flat = (flat * size) + coordinate;
    count = count * size;
  }
  Expr kept = whereTrue(isInside);
  node.output(node.input(2)
                  .broadcast(withRowsOf({count}, values, 1))
                  .scatter(Combining::Replace, flat.gather(kept), values.gather(kept))
                  .reshape(withRowsOf(sizes, values, 1)));
}

void addRaggedOps(ConverterTable &table) {
  table.add("RaggedRange", convertRaggedRange);
  table.add("RaggedGather", convertRaggedGather);
  table.add("RaggedTensorToSparse", convertToSparse);
  table.add("RaggedTensorToTensor", convertToTensor);
}

} // namespace dtf::import::tensorflow
