// Arithmetic on sparse tensors.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// The places where either of two sparse tensors has an entry.
struct Union {
  explicit Union(NodeContext &node) : a(sparseInput(node, 0)), b(sparseInput(node, 3)) {
    checkEqual(node, a.shape, b.shape, "the sparse tensors differ in shape:");
    places = distinctRowsOf(concat({a.indices, b.indices}, 0));
  }

  /// The values of one of the two at all those places.
  Expr spread(const SparseTensor &side) const {
    Expr start = &side == &a ? a.rank().like(0) : a.indices.dim(0);
    return side.values.ungather(places.positions.sliceAlong(0, start, side.indices.dim(0)), 0,
                                places.count());
  }

  SparseTensor a, b;
  DistinctRows places;
};

} // namespace

/// The threshold applies only where both have an entry.
static void convertAdd(NodeContext &node) {
  Union both(node);
  SparseTensor sum{both.places.rows, both.spread(both.a) + both.spread(both.b), both.a.shape};
  Expr threshold = rankedInput(node, 6, 0, "the threshold");
  Expr isAlone = countsOf(both.places.positions, both.places.count(), node.builder.getI64Type())
                     .compare(Comparison::Less, 2);
  Expr isLarge = apply<AbsOp>(sum.values)
                     .compare(Comparison::GreaterEqual, threshold.to(sum.values.element()));
  outputSparse(node, sum.pick(whereTrue(apply<OrOp>(isAlone, isLarge))));
}

static void convertAddGrad(NodeContext &node) {
  Expr dy = rankedInput(node, 0, 1, "the gradient");
  Exprs indices;
  for (size_t input : {1, 2, 3})
    indices.push_back(rankedInput(node, input, 2, "a sparse tensor's indices"));
  DistinctRows places = distinctRowsOf(concat(indices, 0));
  Exprs positions;
  Expr start = node.builder.integer(0);
  for (Expr part : indices) {
    positions.push_back(places.positions.sliceAlong(0, start, part.dim(0)));
    start = start + part.dim(0);
  }
  Expr all = dy.ungather(positions[2], 0, places.count());
  node.output(all.gather(positions[0]));
  node.output(all.gather(positions[1]));
}

template <typename Op>
static void convertExtreme(NodeContext &node) {
  Union both(node);
  node.output(both.places.rows);
  Expr first = both.spread(both.a);
  node.output(apply<Op>(first, both.spread(both.b)));
}

static void convertAddToDense(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  Expr dense = node.input(3);
  checkEqual(node, x.shape.wide(), node.builder.pack(dense.shape(), node.builder.getI64Type()),
             "the sparse and the dense tensor differ in shape:");
  Expr flat = flatIndices(node, x.indices, dense.shape());
  node.output(dense.flatten().scatter(Combining::Add, flat, x.values).reshape(dense.shape()));
}

/// The dense tensor broadcasts to the sparse one, and never the other way.
template <typename Op>
static void convertWithDense(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  Expr dense = node.input(3);
  Expr first = x.rank() - dense.rank();
  node.check(first.compare(Comparison::GreaterEqual, 0),
             "the dense tensor has a higher rank than the sparse one, whose shape is", x.shape);
  first = splatIntegerOf(first) >= 0 ? first : afterChecks(node, first);
  Expr flat = first.like(0).broadcast(x.values.dim(0));
  for (int64_t axis = 0; axis < dense.rank(); ++axis) {
    Expr size = dense.dim(axis);
    Expr wanted = simplifyShortIntegers(x.shape.gather(first + axis));
    Expr repeats = size.compare(Comparison::Equal, 1);
    node.check(
        apply<OrOp>(repeats, size.compare(Comparison::Equal, wanted)),
        "a size of the dense tensor does not broadcast to the sparse one's:", {size, wanted});
    Expr part = columnOf(x.indices, first + axis);
    node.checkIndices(part, wanted, "an index");
    flat = (flat * size) + repeats.select(part.like(0), part);
  }
  node.output(apply<Op>(x.values, dense.flatten().gather(afterChecks(node, flat))));
}

static void convertSparseMatmul(NodeContext &node) {
  SparseTensor a = sparseInput(node, 0);
  checkEqual(node, a.rank(), node.builder.integer(2), "the sparse tensor's rank is not 2:");
  Exprs sizes = denseSizes(node, withSize(a.shape, 0, 2));
  Expr b = rankedInput(node, 3, 2, "the dense matrix");
  if (sizes.size() != 2)
    node.builder.fail("the sparse tensor must be a matrix, but has rank ", sizes.size());
  if (node.flag("adjoint_b"))
    b = b.transpose({1, 0});
  int64_t outer = node.flag("adjoint_a") ? 1 : 0;
  checkEqual(node, sizes[1 - outer], b.dim(0), "the matrices' inner sizes differ:");
  Expr rows = columnOf(afterChecks(node, a.indices), outer);
  node.output(sparseMatmul(rows, columnOf(a.indices, 1 - outer), a.values, b, sizes[outer]));
}

/// The same entries without the axes that the node reduces, or with those as axes of size 1.
static SparseTensor collapsedInput(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  Exprs sizes = denseSizes(node, x.shape), kept, keptSizes, factors;
  SmallVector<int64_t> axes = node.constants(3);
  for (int64_t &axis : axes)
    axis = node.axis(axis, std::ssize(sizes));
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    bool goes = llvm::is_contained(axes, axis);
    if (goes && !node.flag("keep_dims"))
      continue;
    kept.push_back(node.builder.integer(axis));
    keptSizes.push_back(goes ? node.builder.integer(1) : sizes[axis]);
    factors.push_back(node.builder.integer(goes ? 0 : 1));
  }
  Type index = node.builder.getI64Type();
  return {x.indices.gather(node.builder.pack(kept, index), 1) * node.builder.pack(factors, index),
          x.values, node.builder.pack(keptSizes, index)};
}

static Expr combineValues(Combining combining, Expr values, Expr ids, Expr count) {
  return combining == Combining::Add ? values.ungather(ids, 0, count)
                                     : segmentExtremes(combining, values, ids, count);
}

template <Combining combining>
static void convertSparseReduce(NodeContext &node) {
  SparseTensor x = collapsedInput(node);
  Exprs sizes = denseSizes(node, x.shape);
  Expr count = x.values.like(0).broadcast(sizes).count();
  node.output(combineValues(combining, x.values, flatIndices(node, x.indices, sizes), count)
                  .reshape(sizes));
}

template <Combining combining>
static void convertReduceToSparse(NodeContext &node) {
  SparseTensor x = collapsedInput(node);
  DistinctRows places = distinctRowsOf(x.indices);
  outputSparse(
      node,
      {places.rows, combineValues(combining, x.values, places.positions, places.count()), x.shape});
}

/// The result is in row-major order, whatever the input's.
static void convertSoftmax(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  node.check(x.rank().compare(Comparison::GreaterEqual, 2),
             "it needs a rank of 2 at least, but the shape is", x.shape);
  x = x.pick(apply<ArgSortOp>(x.indices));
  DistinctRows rows = distinctRowsOf(trimmed(x.indices, 1, 0, 1));
  auto ofRow = [&](Combining combining, Expr values) {
    return combineValues(combining, values, rows.positions, rows.count()).gather(rows.positions);
  };
  Expr powers = apply<ExpOp>(x.values - ofRow(Combining::Max, x.values));
  node.output(powers / ofRow(Combining::Add, powers));
}

void addSparseMathOps(ConverterTable &table) {
  table.add("SparseAdd", convertAdd);
  table.add("SparseAddGrad", convertAddGrad);
  table.add("SparseSparseMaximum", convertExtreme<MaximumOp>);
  table.add("SparseSparseMinimum", convertExtreme<MinimumOp>);
  table.add("SparseTensorDenseAdd", convertAddToDense);
  table.add("SparseDenseCwiseAdd", convertWithDense<AddOp>);
  table.add("SparseDenseCwiseMul", convertWithDense<MulOp>);
  table.add("SparseDenseCwiseDiv", convertWithDense<DivOp>);
  table.add("SparseTensorDenseMatMul", convertSparseMatmul);
  table.add("SparseReduceSum", convertSparseReduce<Combining::Add>);
  table.add("SparseReduceMax", convertSparseReduce<Combining::Max>);
  table.add("SparseReduceSumSparse", convertReduceToSparse<Combining::Add>);
  table.add("SparseReduceMaxSparse", convertReduceToSparse<Combining::Max>);
  table.add("SparseSoftmax", convertSoftmax);
}

} // namespace dtf::import::tensorflow
