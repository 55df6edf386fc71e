// Ops that pick, place and group elements by indices that are data.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// Joins the first `rank` axes.
static Expr asRows(NodeContext &node, Expr x, int64_t rank) {
  if (rank > x.rank())
    node.builder.fail(x.getType(), " has fewer axes than the ", rank, " that are indexed");
  return x.reshape(withRowsOf({x.count(llvm::to_vector(llvm::seq(rank)))}, x, rank));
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
  node.output(table.gather(indices, axis, batchDims));
}

/// The last axis of the indices runs over the first axes of `x`. Returns `x` with those joined, and
/// indices into that.
static std::pair<Expr, Expr> joinIndexedAxes(NodeContext &node, Expr x, Expr indices) {
  int64_t last = indices.rank() - 1;
  if (last < 0 || indices.type().isDynamicDim(last))
    node.builder.fail("the last size of its indices, ", indices.getType(),
                      ", decides a rank and must be known before the run");
  int64_t depth = indices.type().getDimSize(last);
  Expr rows = asRows(node, x, depth);
  Expr flat = node.builder.integer(0).broadcast(ArrayRef(indices.shape()).drop_back());
  for (int64_t axis = 0; axis < depth; ++axis) {
    Expr part = indices.sliceAlong(last, node.builder.integer(axis), node.builder.integer(1))
                    .squeeze(last)
                    .wide();
    if (depth > 1)
      node.checkIndices(part, x.dim(axis), strCat("an index along axis ", axis));
    flat = axis == 0 ? part : (flat * x.dim(axis)) + part;
  }
  return {rows, flat};
}

static void convertGatherNd(NodeContext &node) {
  Expr table = node.node.op() == "ResourceGatherNd" ? node.read(node.variable(0)) : node.input(0);
  auto [rows, flat] = joinIndexedAxes(node, table, node.input(1));
  node.output(rows.gather(flat));
}

static Expr scatterNd(NodeContext &node, Combining combining, Expr base, Expr indices,
                      Expr updates) {
  auto [rows, flat] = joinIndexedAxes(node, base, indices);
  return rows.scatter(combining, flat, updates).reshape(base.shape());
}

static void convertScatterNd(NodeContext &node) {
  Expr updates = node.input(1);
  Expr numbers = updates.element().isInteger(1) ? updates.to(node.builder.getI32Type()) : updates;
  node.output(scatterNd(node, Combining::Add, numbers.like(0).broadcast(node.scalars(2)),
                        node.input(0), numbers)
                  .to(updates.element()));
}

template <Combining combining>
static void convertTensorScatter(NodeContext &node) {
  Expr updates = node.input(2);
  // Unlike the segment ops, these pass over an update that is NaN.
  if ((combining == Combining::Max || combining == Combining::Min) &&
      isa<FloatType>(updates.element()))
    updates =
        updates.compare(Comparison::Equal, updates)
            .select(updates, updates.like(combining == Combining::Max ? -HUGE_VAL : HUGE_VAL));
  node.output(scatterNd(node, combining, node.input(0), node.input(1), updates));
}

/// Whole rows change in place. Anything less takes a copy of the variable.
template <Combining combining>
static void convertVariableScatter(NodeContext &node) {
  Value variable = node.variable(0);
  Expr indices = node.input(1), updates = node.input(2);
  if (indices.rank() > 0 && indices.type().getShape().back() == 1) {
    node.happened(node.builder.emit<AssignRowsOp>(combining, variable,
                                                  indices.squeeze(indices.rank() - 1), updates,
                                                  node.after()),
                  variable);
  } else {
    Expr changed = scatterNd(node, combining, node.read(variable), indices, updates);
    node.happened(node.builder.emit<AssignOp>(variable, changed, node.after()), variable);
  }
  if (node.flow(0).isReference)
    node.forward(0);
}

template <Combining combining>
static void convertInplace(NodeContext &node) {
  Expr x = node.input(0), indices = node.input(1), rows = node.input(2);
  node.output(x.scatter(combining, indices, rows));
}

static void convertUnravel(NodeContext &node) {
  Expr rest = node.input(0);
  Exprs sizes = node.scalars(1);
  Expr total = rest.like(1);
  for (Expr size : sizes)
    total = total * size;
  node.checkIndices(rest, total.wide(), "an index");
  SmallVector<Value> places(sizes.size());
  for (auto [place, size] : llvm::reverse(llvm::zip(places, sizes))) {
    place = apply<RemOp>(rest, apply<MaximumOp>(size, 1));
    rest = rest / apply<MaximumOp>(size, 1);
  }
  if (places.empty())
    node.builder.fail("it needs at least one size");
  node.output(node.builder.make<PackOp>(places, 0));
}

static void convertDynamicPartition(NodeContext &node) {
  Expr partitions = node.input(1);
  int64_t count = node.integer("num_partitions");
  if (count < 1 || count > UINT16_MAX)
    node.builder.fail("cannot split into ", count, " parts");
  Expr data = node.input(0);
  Expr rows = asRows(node, data, partitions.rank());
  for (int64_t axis = 0; axis < partitions.rank(); ++axis)
    node.check(
        data.dim(axis).compare(Comparison::Equal, partitions.dim(axis)),
        "the data and the partitions differ in a size:", {data.dim(axis), partitions.dim(axis)});
  node.checkIndices(partitions, node.builder.integer(count), "a partition");
  for (int64_t i = 0; i < count; ++i)
    node.output(
        rows.gather(whereTrue(partitions.compare(Comparison::Equal, static_cast<double>(i)))));
}

/// For each row of the result, the last position in `indices` that names it; nothing unless they
/// are known and name every row.
static std::optional<Exprs> knownOrder(ArrayRef<Expr> indices) {
  std::map<int64_t, int64_t> sources;
  int64_t position = 0;
  for (Expr part : indices) {
    std::optional<SmallVector<int64_t>> known = knownIntegersOf(part);
    if (!known)
      return std::nullopt;
    for (int64_t index : *known)
      sources[index] = position++;
  }
  if (!sources.empty() &&
      (sources.begin()->first != 0 || sources.rbegin()->first != std::ssize(sources) - 1))
    return std::nullopt;
  return llvm::map_to_vector(
      sources, [&](auto entry) { return indices[0].builder().integer(entry.second); });
}

/// The number of rows that all `indices` name, where each is known or is a remainder that cannot
/// exceed those. The gradient of a reduction stitches a shape so.
static std::optional<int64_t> knownExtent(ArrayRef<Expr> indices) {
  int64_t named = -1, possible = -1;
  for (Expr part : indices) {
    auto remainder = part.getDefiningOp<FloorModOp>();
    if (std::optional<SmallVector<int64_t>> known = knownIntegersOf(part)) {
      for (int64_t index : *known)
        named = std::max(named, index);
    } else if (remainder && splatIntegerOf(remainder.getRhs()) > 0) {
      possible = std::max(possible, *splatIntegerOf(remainder.getRhs()) - 1);
    } else {
      return std::nullopt;
    }
  }
  return possible <= named && named < INT64_MAX ? std::optional(named + 1) : std::nullopt;
}

static void convertDynamicStitch(NodeContext &node) {
  size_t count = std::max<size_t>(node.numInputs() / 2, 1);
  Exprs indices, parts;
  for (size_t i = 0; i < count; ++i) {
    parts.push_back(asRows(node, node.input(count + i), node.input(i).rank()));
    indices.push_back(node.input(i).rank() == 1 ? node.input(i) : node.input(i).flatten());
  }
  // Gradients stitch shapes together, which must stay known.
  auto hasRowEach = [](auto pair) {
    return std::get<0>(pair).type().getDimSize(0) == std::get<1>(pair).type().getDimSize(0);
  };
  if (std::optional<Exprs> order = knownOrder(indices);
      order && llvm::all_of(llvm::zip(indices, parts), hasRowEach)) {
    node.output(concat(parts, 0).gather(node.builder.pack(*order, node.builder.getI64Type())));
    return;
  }
  std::optional<int64_t> known = knownExtent(indices);
  Expr extent = known ? node.builder.integer(*known) : extentOf(concat(indices, 0));
  Expr stitched = parts[0].like(0).broadcast(withRowsOf({extent}, parts[0], 1));
  for (auto [some, rows] : llvm::zip(indices, parts))
    stitched = stitched.scatter(Combining::Replace, some, rows);
  node.output(stitched);
}

static void convertUnique(NodeContext &node) {
  if (node.numInputs() > 1 && node.input(0).rank() != 1)
    node.builder.fail(unimplemented("it is supported only on a vector"));
  auto [values, positions] = unique(node.input(0));
  Type index = node.element("out_idx", tf::DT_INT32);
  node.output(values);
  node.output(positions.to(index));
  node.output(countsOf(positions, values.dim(0), index));
}

static void convertListDiff(NodeContext &node) {
  Expr x = node.input(0);
  Expr removed = node.input(1);
  if (x.rank() != 1 || removed.rank() != 1)
    node.builder.fail("it needs two vectors, but has ", x.getType(), " and ", removed.getType());
  Expr kept;
  // The gradient of a product finds a transpose's axes with this.
  if (auto all = knownIntegersOf(x), some = knownIntegersOf(removed); all && some) {
    Exprs positions;
    for (auto [position, value] : llvm::enumerate(*all))
      if (!llvm::is_contained(*some, value))
        positions.push_back(node.builder.integer(static_cast<int64_t>(position)));
    kept = node.builder.pack(positions, node.builder.getI64Type());
  } else {
    // Values are numbered as they first occur, so those to remove have the lowest numbers.
    Expr numbers = unique(concat({removed, x}, 0)).second;
    Expr limit = extentOf(numbers.sliceAlong(0, node.builder.integer(0), removed.dim(0)));
    kept = whereTrue(
        numbers.sliceAlong(0, removed.dim(0), x.dim(0)).compare(Comparison::GreaterEqual, limit));
  }
  node.output(x.gather(kept));
  node.output(kept.to(node.element("out_idx", tf::DT_INT32)));
}

static Expr countInput(NodeContext &node, size_t index) {
  Expr count =
      index < node.numInputs() ? node.input(index).wide() : node.builder.integer(node.integer("k"));
  if (count.rank() != 0)
    node.builder.fail("k must be a scalar, but is ", count.getType());
  return count;
}

static void convertTopK(NodeContext &node) {
  Expr x = node.input(0);
  Expr count = countInput(node, 1);
  int64_t last = node.axis(-1, x.rank());
  Exprs shape = x.shape();
  shape[last] = count;
  Expr indices = node.builder.make<TopKOp>(x, count).reshape(shape);
  node.output(x.gather(indices, last, last));
  node.output(indices.to(node.element("index_type", tf::DT_INT32)));
}

static void convertNthElement(NodeContext &node) {
  Expr x = node.input(0), n = node.input(1).wide();
  int64_t last = node.axis(-1, x.rank());
  node.checkIndices(n, x.dim(last), "n");
  Expr place = afterChecks(node, node.flag("reverse") ? n : x.dim(last) - 1 - n);
  node.output(x.gather(node.builder.make<TopKOp>(x, place + 1).gather(place, last), last, last));
}

static void convertInTopK(NodeContext &node) {
  Expr scores = node.input(0);
  Expr targets = node.input(1).wide();
  if (scores.rank() != 2 || targets.rank() != 1)
    node.builder.fail("it needs a matrix of predictions and a vector of targets, but has ",
                      scores.getType(), " and ", targets.getType());
  Expr clamped = apply<MaximumOp>(apply<MinimumOp>(targets, scores.dim(1) - 1), 0);
  Expr better = scores.compare(Comparison::Greater, scores.gather(clamped, 1, 1).expandDims(1))
                    .wide()
                    .reduce(Reduction::Sum, 1);
  Expr isFinite =
      apply<AbsOp>(scores).compare(Comparison::Less, HUGE_VAL).reduce(Reduction::Min, 1);
  node.output(apply<AndOp>(apply<AndOp>(isFinite, clamped.compare(Comparison::Equal, targets)),
                           better.compare(Comparison::Less, countInput(node, 2))));
}

static void convertReverseSequence(NodeContext &node) {
  Expr x = node.input(0);
  Expr lengths = node.input(1).wide();
  int64_t batch = node.axis(node.integer("batch_dim"), x.rank());
  int64_t time = node.axis(node.integer("seq_dim"), x.rank());
  if (batch == time || lengths.rank() != 1)
    node.builder.fail("it needs two different axes, and a vector of lengths");
  node.checkIndices(lengths, x.dim(time) + 1, "a sequence's length");
  SmallVector<int64_t> order{batch, time};
  llvm::copy_if(llvm::seq(x.rank()), std::back_inserter(order),
                [&](int64_t axis) { return axis != batch && axis != time; });
  Expr steps = node.builder.iota(x.dim(time), lengths.element());
  Expr mirrored = lengths.expandDims(1) - 1 - steps;
  Expr sources = mirrored.compare(Comparison::Less, 0).select(steps, mirrored);
  node.output(x.transpose(order).gather(sources, 1, 1).transpose(inverseOf(order)));
}

void addIndexingOps(ConverterTable &table) {
  table.add("Gather GatherV2 ResourceGather", convertGather);
  table.add("GatherNd ResourceGatherNd", convertGatherNd);
  table.add("ScatterNd", convertScatterNd);
  table.add("TensorScatterUpdate", convertTensorScatter<Combining::Replace>);
  table.add("TensorScatterAdd ScatterNdNonAliasingAdd", convertTensorScatter<Combining::Add>);
  table.add("TensorScatterSub", convertTensorScatter<Combining::Subtract>);
  table.add("TensorScatterMax", convertTensorScatter<Combining::Max>);
  table.add("TensorScatterMin", convertTensorScatter<Combining::Min>);
  table.add("ScatterNdUpdate ResourceScatterNdUpdate", convertVariableScatter<Combining::Replace>);
  table.add("ScatterNdAdd ResourceScatterNdAdd", convertVariableScatter<Combining::Add>);
  table.add("ScatterNdSub ResourceScatterNdSub", convertVariableScatter<Combining::Subtract>);
  table.add("ScatterNdMax ResourceScatterNdMax", convertVariableScatter<Combining::Max>);
  table.add("ScatterNdMin ResourceScatterNdMin", convertVariableScatter<Combining::Min>);
  table.add("InplaceUpdate", convertInplace<Combining::Replace>);
  table.add("InplaceAdd", convertInplace<Combining::Add>);
  table.add("InplaceSub", convertInplace<Combining::Subtract>);
  table.add("UnravelIndex", convertUnravel);
  table.add("NthElement", convertNthElement);
  table.add("DynamicPartition", convertDynamicPartition);
  table.add("DynamicStitch ParallelDynamicStitch", convertDynamicStitch);
  table.add("Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2", convertUnique);
  table.add("ListDiff", convertListDiff);
  table.add("Where", [](Expr x) { return apply<NonzeroOp>(x.to(x.builder().getI1Type())); });
  table.add("TopK TopKV2", convertTopK);
  table.add("InTopK InTopKV2", convertInTopK);
  table.add("ReverseSequence", convertReverseSequence);
}

} // namespace dtf::import::tensorflow
