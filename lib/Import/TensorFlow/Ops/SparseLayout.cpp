// Ops that move a sparse tensor's entries, and leave their values alone.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static void convertToDense(NodeContext &node) {
  Expr indices = node.input(0);
  indices = indices.rank() < 2 ? indices.flatten().expandDims(1) : indices;
  if (indices.rank() != 2)
    node.builder.fail("its indices must have rank 2 at most, but are ", indices.getType());
  Expr shape = rankedInput(node, 1, 1, "the dense shape");
  Exprs sizes = denseSizes(node, withSize(shape, 0, indices.type().getDimSize(1)));
  Expr flat = flatIndices(node, indices, sizes);
  if (node.flag("validate_indices", true))
    node.check(lengthsOf(flat).compare(Comparison::Greater, 0),
               "the indices are repeated or out of order, which tf.sparse.reorder mends:", indices);
  Expr values = node.input(2);
  if (values.rank() == 1)
    checkEqual(node, flat.dim(0), values.dim(0), "the indices and the values differ in number:");
  Expr dense = rankedInput(node, 3, 0, "the default value").broadcast(sizes);
  node.output(dense.flatten()
                  .scatter(Combining::Replace, flat, values.broadcast(flat.dim(0)))
                  .reshape(sizes));
}

static void convertReshape(NodeContext &node) {
  Expr indices = rankedInput(node, 0, 2, "a sparse tensor's indices");
  Expr from = rankedInput(node, 1, 1, "a sparse tensor's shape");
  Expr to = rankedInput(node, 2, 1, "the new shape");
  auto op = node.builder.emit<ReshapeIndicesOp>(
      indices.type().clone({indices.type().getDimSize(0), to.type().getDimSize(0)}), to.type(),
      indices, from, to);
  node.output(op.getResult());
  Expr shape = node.builder(op.getShape());
  // A size that is known stays so.
  auto isKnown = [](Expr size) { return splatIntegerOf(size) >= 0; };
  if (Exprs asked = isShortIntegers(to) ? Exprs(scalarsOf(to)) : Exprs();
      llvm::any_of(asked, isKnown)) {
    for (auto [size, resolved] : llvm::zip(asked, scalarsOf(shape)))
      size = isKnown(size) ? size : resolved;
    shape = node.builder.pack(asked, shape.element());
  }
  node.output(shape);
}

static void convertReorder(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  x = x.pick(apply<ArgSortOp>(x.indices));
  node.output(x.indices);
  node.output(x.values);
}

/// A ragged tensor has only the row of each entry.
template <bool isRagged>
static void convertFillEmptyRows(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr indices = isRagged ? rankedInput(node, 0, 1, "the row ids").expandDims(1)
                          : rankedInput(node, 0, 2, "a sparse tensor's indices");
  Expr values = rankedInput(node, 1, 1, "the values");
  Expr shape = rankedInput(node, 2, isRagged ? 0 : 1, "the dense shape");
  Expr count = isRagged ? shape
               : isShortIntegers(shape) && shape.type().getNumElements() > 0
                   ? scalarsOf(shape).front()
                   : shape.gather(builder.integer(0));
  SmallVector<Value> open;
  auto op = builder.emit<FillEmptyRowsOp>(
      indices.type().clone({ShapedType::kDynamic, indices.type().getDimSize(1)}),
      builder.typeWith(count, builder.getI1Type(), open),
      indices.type().clone({indices.type().getDimSize(0)}), indices, count);
  Expr filled = builder(op.getResult());
  node.output(isRagged ? filled.squeeze(1) : filled);
  node.output(rankedInput(node, 3, 0, "the default value")
                  .broadcast(filled.dim(0))
                  .scatter(Combining::Replace, builder(op.getPositions()), values));
  node.output(op.getEmpty());
  node.output(op.getPositions());
}

static void convertFillEmptyRowsGrad(NodeContext &node) {
  Expr positions = rankedInput(node, 0, 1, "the positions");
  Expr dy = rankedInput(node, 1, 1, "the gradient");
  node.output(dy.gather(positions));
  node.output(dy.scatter(Combining::Replace, positions, dy.like(0).broadcast(positions.shape()))
                  .reduceAll(Reduction::Sum));
}

/// The window may reach beyond the tensor.
static SparseTensor sliceOf(const SparseTensor &x, Expr start, Expr size) {
  Expr shifted = x.indices - start;
  Expr isInside = apply<AndOp>(shifted.compare(Comparison::GreaterEqual, 0),
                               shifted.compare(Comparison::Less, size));
  SparseTensor whole{shifted, x.values,
                     apply<MinimumOp>(apply<MaximumOp>(x.shape - start, 0), size)};
  return whole.pick(whereTrue(isInside.reduce(Reduction::Min, 1)));
}

static void convertSparseSlice(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  Expr start = rankedInput(node, 3, 1, "the start");
  Expr size = rankedInput(node, 4, 1, "the size");
  checkEqual(node, start.dim(0), x.rank(), "the start and the tensor differ in rank:");
  checkEqual(node, size.dim(0), x.rank(), "the size and the tensor differ in rank:");
  node.check(size.compare(Comparison::GreaterEqual, 0), "a size is negative:", size);
  outputSparse(node, sliceOf(x, start, size));
}

static void convertSliceGrad(NodeContext &node) {
  Expr dy = rankedInput(node, 0, 1, "the gradient");
  Expr all = rankedInput(node, 1, 2, "a sparse tensor's indices");
  Expr kept = rankedInput(node, 3, 2, "a sparse tensor's indices") + node.input(2);
  DistinctRows distinct = distinctRowsOf(concat({all, kept}, 0));
  Expr count = all.dim(0);
  Expr isKept = countsOf(distinct.positions.sliceAlong(0, count, kept.dim(0)), distinct.count(),
                         count.element())
                    .gather(distinct.positions.sliceAlong(0, count.like(0), count))
                    .compare(Comparison::Greater, 0);
  node.output(dy.like(0).broadcast(count).scatter(Combining::Replace, whereTrue(isKept), dy));
}

/// A vector of the tensor's rank that is 1 at `axis` and 0 elsewhere. A negative axis counts from
/// the end.
static Expr unitVector(NodeContext &node, const SparseTensor &x, Expr axis) {
  Expr counted = axis.compare(Comparison::Less, 0).select(axis + x.rank(), axis);
  node.check(apply<AndOp>(counted.compare(Comparison::GreaterEqual, 0),
                          counted.compare(Comparison::Less, x.rank())),
             "the axis is out of range; it and the rank are", {axis, x.rank()});
  return simplifyShortIntegers(x.shape.positions().compare(Comparison::Equal, counted).wide());
}

/// The first parts are longer by one, if the size does not divide evenly.
static void convertSparseSplit(NodeContext &node) {
  SparseTensor x = sparseInput(node, 1);
  int64_t count = node.integer("num_split");
  if (count < 1 || count > UINT16_MAX)
    node.builder.fail("cannot split into ", count, " parts");
  Expr unit = unitVector(node, x, rankedInput(node, 0, 0, "the axis").wide());
  Expr whole = simplifyShortIntegers((x.shape * unit).reduceAll(Reduction::Sum));
  node.check(whole.compare(Comparison::GreaterEqual, static_cast<double>(count)),
             strCat("cannot split into ", count, " parts an axis of size"), whole);
  Expr size = whole / count;
  Expr left = whole - (size * count);
  auto startOf = [&](int64_t part) {
    return (size * part) + apply<MinimumOp>(left, static_cast<double>(part));
  };
  SmallVector<SparseTensor> parts;
  for (int64_t part = 0; part < count; ++part)
    parts.push_back(sliceOf(x, unit * startOf(part),
                            x.shape + (unit * (startOf(part + 1) - startOf(part) - whole))));
  for (auto field : {&SparseTensor::indices, &SparseTensor::values, &SparseTensor::shape})
    for (const SparseTensor &part : parts)
      node.output(part.*field);
}

static void convertSparseConcat(NodeContext &node) {
  size_t count = std::max<size_t>(node.numInputs() / 3, 1);
  SparseTensor first = sparseInput(node, 0, count, 2 * count);
  Expr unit = unitVector(node, first, node.builder.integer(node.integer("concat_dim")));
  Exprs indices{first.indices}, values{first.values};
  Expr shape = first.shape;
  for (size_t i = 1; i < count; ++i) {
    SparseTensor part = sparseInput(node, i, count + i, (2 * count) + i);
    checkEqual(node, part.rank(), first.rank(), "the sparse tensors differ in rank:");
    node.check(simplifyShortIntegers(
                   ((part.shape - first.shape) * (1 - unit)).compare(Comparison::Equal, 0)),
               "the sparse tensors differ along another axis; two shapes are",
               {first.shape, part.shape});
    indices.push_back(part.indices + (shape * unit));
    values.push_back(part.values);
    shape = simplifyShortIntegers(shape + (part.shape * unit));
  }
  SparseTensor joined{concat(indices, 0), concat(values, 0), shape};
  outputSparse(node, joined.pick(apply<ArgSortOp>(joined.indices)));
}

void addSparseLayoutOps(ConverterTable &table) {
  table.add("SparseToDense", convertToDense);
  table.add("SparseReshape", convertReshape);
  table.add("SparseReorder", convertReorder);
  table.add("SparseFillEmptyRows", convertFillEmptyRows</*isRagged=*/false>);
  table.add("RaggedFillEmptyRows", convertFillEmptyRows</*isRagged=*/true>);
  table.add("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", convertFillEmptyRowsGrad);
  table.add("SparseSlice", convertSparseSlice);
  table.add("SparseSliceGrad", convertSliceGrad);
  table.add("SparseSplit", convertSparseSplit);
  table.add("SparseConcat", convertSparseConcat);
}

} // namespace dtf::import::tensorflow
