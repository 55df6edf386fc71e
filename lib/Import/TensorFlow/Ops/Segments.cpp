// Ops that combine the rows which have the same id, or count them.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// What a maximum or a minimum of no elements gives.
static Expr finiteBound(Expr like, bool isLowest) {
  Type element = like.element();
  auto scalar = RankedTensorType::get({}, element);
  if (auto real = dyn_cast<FloatType>(element))
    return like.builder().constant(
        DenseElementsAttr::get(scalar, APFloat::getLargest(real.getFloatSemantics(), isLowest)));
  if (!isa<IntegerType>(element))
    like.builder().fail("expected numbers, but got ", element);
  auto bound = isLowest ? llvm::APSInt::getMinValue : llvm::APSInt::getMaxValue;
  return like.builder().constant(DenseElementsAttr::get(
      scalar, APInt(bound(element.getIntOrFloatBitWidth(), element.isUnsignedInteger()))));
}

/// No scatter multiplies, so each segment's rows are laid side by side among ones. The ids ascend.
static Expr productsOf(Expr rows, Expr ids, Expr count) {
  Expr sizes = countsOf(ids, count, count.element());
  Expr longest = apply<MaximumOp>(sizes.reduceAll(Reduction::Max), 0);
  Expr places = (ids.wide() * longest) + ids.positions() - splitsOf(sizes).gather(ids);
  return rows.like(1)
      .broadcast(withRowsOf({count * longest}, rows, 1))
      .scatter(Combining::Replace, places, rows)
      .reshape(withRowsOf({count, longest}, rows, 1))
      .reduce(Reduction::Product, 1);
}

/// Rows with a negative id are dropped: they go to an extra first segment, which is cut off.
static void convertUnsorted(NodeContext &node) {
  StringRef op = node.node.op();
  op.consume_back("V2");
  Expr data = node.input(0);
  Expr ids = node.input(1);
  Expr count = node.input(2).wide();
  if (count.rank() != 0 || ids.rank() > data.rank())
    node.builder.fail(
        "it needs a scalar number of segments, and ids of no higher rank than its data");
  // An optimizer sums a gradient's rows by the positions that `Unique` gives, which are in range.
  Value source = ids;
  if (auto cast = source.getDefiningOp<CastOp>())
    source = cast->getOperand(0);
  if (auto distinct = source.getDefiningOp<UniqueOp>();
      op.ends_with("Sum") && distinct && source == distinct.getPositions()) {
    node.output(data.ungather(node.builder(source), 0, count));
    return;
  }
  ids = apply<MaximumOp>(ids.wide(), -1);
  Expr largest = ids.reduceAll(Reduction::Max);
  node.check(largest.compare(Comparison::Less, count),
             "a segment id is out of range; the id and the number of segments are",
             {largest, count});
  Expr all;
  if (op.ends_with("Prod")) {
    Expr flat = ids.flatten() + 1;
    Expr order = apply<ArgSortOp>(flat.expandDims(1));
    all = productsOf(data.reshape(withRowsOf({ids.count()}, data, ids.rank())).gather(order),
                     flat.gather(order), count + 1);
  } else {
    Combining combining = op.ends_with("Sum")   ? Combining::Add
                          : op.ends_with("Max") ? Combining::Max
                                                : Combining::Min;
    Expr start =
        combining == Combining::Add ? data.like(0) : finiteBound(data, combining == Combining::Max);
    all = start.broadcast(withRowsOf({count + 1}, data, ids.rank()))
              .scatter(combining, ids + 1, data);
  }
  node.output(all.sliceAlong(0, count.like(1), count));
}

static Expr sortedIds(NodeContext &node, Expr data, Expr ids) {
  if (ids.rank() != 1 || data.rank() == 0)
    node.builder.fail("it needs a vector of ids and rows of data, but has ", ids.getType(), " and ",
                      data.getType());
  Expr pairs = apply<MaximumOp>(ids.dim(0) - 1, 0);
  node.check(ids.sliceAlong(0, pairs.like(0), pairs)
                 .compare(Comparison::LessEqual, ids.sliceAlong(0, pairs.like(1), pairs)),
             "the segment ids are not increasing:", ids);
  return ids;
}

/// Divides each segment's row by its size or by the root of that, if the node's op does.
static Expr scaledBySize(NodeContext &node, Expr rows, Expr ids) {
  StringRef op = node.node.op();
  if (op.contains("Sum"))
    return rows;
  Expr sizes = apply<MaximumOp>(countsOf(ids, rows.dim(0), node.builder.getI64Type()), 1)
                   .to(rows.element())
                   .expandDims(axesBut(0, rows.rank()));
  return rows / (op.contains("Mean") ? sizes : apply<SqrtOp>(sizes));
}

/// A segment that no id names is zeros, or ones for a product.
static void convertSorted(NodeContext &node) {
  StringRef op = node.node.op();
  Expr data = node.input(0);
  Expr ids = sortedIds(node, data, node.input(1));
  Expr count = extentOf(ids);
  if (op == "SegmentProd")
    node.output(productsOf(data, ids, count));
  else if (op == "SegmentMax" || op == "SegmentMin")
    node.output(
        segmentExtremes(op == "SegmentMax" ? Combining::Max : Combining::Min, data, ids, count));
  else
    node.output(scaledBySize(node, data.ungather(ids, 0, count), ids));
}

static Expr inFullPrecision(Expr x) {
  return isa<Float16Type, BFloat16Type>(x.element()) ? x.to(x.builder().getF32Type()) : x;
}

static void convertSparse(NodeContext &node) {
  Expr data = node.input(0);
  Type element = data.element();
  Expr indices = rankedInput(node, 1, 1, "the indices");
  Expr ids = sortedIds(node, data, node.input(2));
  Expr count = node.numInputs() > 3 ? rankedInput(node, 3, 0, "the number of segments").wide()
                                    : extentOf(ids);
  // A gather can run beside a table, or beside each of its parts, and does not widen all of it.
  if (isa_and_present<ReadOp, RefreshOp, ConstantOp, IdentityOp>(data.getDefiningOp()) ||
      isa<Float16Type, BFloat16Type>(element)) {
    data = inFullPrecision(data.gather(indices));
    indices = indices.positions();
  }
  node.output(scaledBySize(node, sparseMatmul(ids, indices, {}, data, count), ids).to(element));
}

/// The second form gives only the rows that were used, and their indices.
static void convertSparseGrad(NodeContext &node) {
  Expr dy = node.input(0);
  Expr indices = rankedInput(node, 1, 1, "the indices");
  Expr ids = rankedInput(node, 2, 1, "the segment ids");
  Expr count = simplifyShortIntegers(rankedInput(node, 3, 0, "the number of rows").wide());
  Expr shares = scaledBySize(node, inFullPrecision(dy), ids);
  if (!StringRef(node.node.op()).ends_with("V2")) {
    node.output(sparseMatmul(indices, ids, {}, shares, count).to(dy.element()));
    return;
  }
  node.checkIndices(indices, count, "an index");
  DistinctRows used = distinctRowsOf(indices.wide().expandDims(1));
  node.output(sparseMatmul(used.positions, ids, {}, shares, used.count()).to(dy.element()));
  node.output(used.rows.squeeze(1).to(indices.element()));
}

/// Counts `values` in `batch` rows of bins, which may be null for one row. `rows` has the row of
/// each. The node's last two inputs are the number of bins, and weights or an empty tensor.
static void outputBins(NodeContext &node, Expr values, Expr rows, Expr batch) {
  Expr size = rankedInput(node, node.numInputs() - 2, 0, "the number of bins").wide();
  Expr weights = node.input(node.numInputs() - 1).flatten();
  values = values.flatten().wide();
  Expr count = values.dim(0);
  node.check(size.compare(Comparison::GreaterEqual, 0), "the number of bins is negative:", size);
  node.check(values.compare(Comparison::GreaterEqual, 0), "a value is negative:", values);
  node.check(apply<OrOp>(weights.dim(0).compare(Comparison::Equal, 0),
                         weights.dim(0).compare(Comparison::Equal, count)),
             "the weights and the values differ in number:", {weights.dim(0), count});
  Expr ones = weights.like(1).broadcast(count);
  bool isBinary = node.flag("binary_output");
  weights = isBinary ? ones : concat({weights, ones}, 0).sliceAlong(0, count.like(0), count);
  size = splatIntegerOf(size) >= 0 ? size : afterChecks(node, size);
  Exprs shape = batch ? Exprs{batch, size} : Exprs{size};
  Expr places = batch ? (rows * size) + values : values;
  Expr kept = whereTrue(afterChecks(node, values).compare(Comparison::Less, size));
  node.output(weights.like(0)
                  .broadcast(batch ? batch * size : size)
                  .scatter(isBinary ? Combining::Replace : Combining::Add, places.gather(kept),
                           weights.gather(kept))
                  .reshape(shape));
}

static void convertDenseBincount(NodeContext &node) {
  Expr x = node.input(0);
  if (x.rank() > 2)
    node.builder.fail("its input must have rank 2 at most, but is ", x.getType());
  if (x.rank() < 2)
    return outputBins(node, x, {}, {});
  Expr rows = node.builder.iota(x.dim(0), node.builder.getI64Type());
  outputBins(node, x, rows.expandDims(1).broadcast(x.shape()).flatten(), x.dim(0));
}

static void convertSparseBincount(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  Exprs sizes = denseSizes(node, x.shape);
  if (sizes.size() < 2)
    return outputBins(node, x.values, {}, {});
  Expr rows = columnOf(x.indices, 0);
  node.checkIndices(rows, sizes[0], "a row");
  outputBins(node, x.values, rows, sizes[0]);
}

static void convertRaggedBincount(NodeContext &node) {
  Expr values = node.input(1);
  Expr splits = splitsInput(node, 0, values.count());
  outputBins(node, values, rowIdsOf(splits, values.count()), splits.dim(0) - 1);
}

/// The first and the last bin also take what is outside the range.
static void convertHistogram(NodeContext &node) {
  Type real = node.builder.getF64Type();
  Expr values = node.input(0).flatten().to(real);
  Expr range = rankedInput(node, 1, 1, "the range").to(real);
  Expr count = rankedInput(node, 2, 0, "the number of bins").wide();
  checkEqual(node, range.dim(0), count.like(2), "the range's length is not 2:");
  Expr low = range.gather(count.like(0)), high = range.gather(count.like(1));
  node.check(
      apply<AndOp>(low.compare(Comparison::Less, high), count.compare(Comparison::Greater, 0)),
      "it needs a range that ascends and a positive number of bins, but has", {range, count});
  node.check(values.compare(Comparison::Equal, values), "a value is NaN");
  Expr places =
      (apply<MaximumOp>(afterChecks(node, values), low) - low) / ((high - low) / count.to(real));
  node.output(countsOf(apply<MinimumOp>(places, (count - 1).to(real)).wide(), count,
                       node.element("dtype", tf::DT_INT32)));
}

void addSegmentOps(ConverterTable &table) {
  table.add("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd "
            "SegmentSumV2 SegmentMaxV2 SegmentMinV2 SegmentProdV2",
            convertUnsorted);
  table.add("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", convertSorted);
  table.add("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments "
            "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
            convertSparse);
  table.add("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad "
            "SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2",
            convertSparseGrad);
  table.add("Bincount", [](NodeContext &node) { outputBins(node, node.input(0), {}, {}); });
  table.add("HistogramFixedWidth", convertHistogram);
  table.add("DenseBincount", convertDenseBincount);
  table.add("SparseBincount", convertSparseBincount);
  table.add("RaggedBincount", convertRaggedBincount);
}

} // namespace dtf::import::tensorflow
