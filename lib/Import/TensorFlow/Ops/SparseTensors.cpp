#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

Expr rankedInput(NodeContext &node, size_t index, int64_t rank, StringRef what) {
  Expr x = node.input(index);
  if (x.rank() != rank)
    node.builder.fail(what, " must have rank ", rank, ", but input ", index, " is ", x.getType());
  return x;
}

SparseTensor sparseInput(NodeContext &node, size_t indices, size_t values, size_t shape) {
  SparseTensor tensor{rankedInput(node, indices, 2, "a sparse tensor's indices"),
                      rankedInput(node, values, 1, "a sparse tensor's values"),
                      rankedInput(node, shape, 1, "a sparse tensor's shape")};
  checkEqual(node, tensor.indices.dim(0), tensor.values.dim(0),
             "a sparse tensor's indices and values differ in number:");
  checkEqual(node, tensor.indices.dim(1), tensor.rank(),
             "a sparse tensor's indices and shape differ in rank:");
  int64_t rank = std::max(tensor.indices.type().getDimSize(1), tensor.shape.type().getDimSize(0));
  return {withSize(afterChecks(node, tensor.indices), 1, rank), tensor.values,
          withSize(tensor.shape, 0, rank)};
}

void outputSparse(NodeContext &node, const SparseTensor &tensor) {
  node.output(tensor.indices);
  node.output(tensor.values);
  node.output(tensor.shape);
}

Expr afterChecks(NodeContext &node, Expr x) {
  return node.builder.typed<IdentityOp>(x.type(), x, node.after());
}

void checkEqual(NodeContext &node, Expr first, Expr second, StringRef message) {
  if (first.rank() > 0)
    checkEqual(node, first.dim(0), second.dim(0), "two shapes differ in rank:");
  if (Dims dims;
      first == second || (first.rank() == 0 && dims.heldBy(first) == dims.heldBy(second)))
    return;
  Expr isEqual = simplifyShortIntegers(first.compare(Comparison::Equal, second));
  if (first.rank() == 0 && splatIntegerOf(isEqual) == 0 && node.control.guard.empty())
    node.builder.fail(message, " ", *splatIntegerOf(first), " and ", *splatIntegerOf(second));
  node.check(isEqual, message, {first, second});
}

void checkCanonical(NodeContext &node, const SparseTensor &tensor) {
  Expr indices = tensor.indices;
  node.check(apply<AndOp>(indices.compare(Comparison::GreaterEqual, 0),
                          indices.compare(Comparison::Less, tensor.shape)),
             "a sparse tensor has an index outside its shape; they are", {indices, tensor.shape});
  Expr positions = distinctRowsOf(indices).positions;
  node.check(positions.compare(Comparison::Equal, positions.positions()),
             "a sparse tensor's indices are repeated or out of order:", indices);
}

Exprs denseSizes(NodeContext &node, Expr shape) {
  if (!shape.type().hasStaticShape()) {
    Expr two = node.builder.integer(2);
    node.check(shape.dim(0).compare(Comparison::Equal, two),
               "the graph does not tell the rank of a sparse tensor, so it must be a matrix, but "
               "its shape is",
               shape);
    // So that the check comes first.
    shape = node.builder.typed<IdentityOp>(shape.type().clone({2}), shape, node.after());
  }
  return llvm::map_to_vector(scalarsOf(shape), [](Expr size) { return size.wide(); });
}

Expr withSize(Expr x, int64_t axis, int64_t size) {
  if (ShapedType::isDynamic(size) || !x.type().isDynamicDim(axis))
    return x;
  auto shape = llvm::to_vector(x.type().getShape());
  shape[axis] = size;
  return x.builder().typed<IdentityOp>(x.type().clone(shape), x, ValueRange());
}

Expr trimmed(Expr x, int64_t axis, int64_t front, int64_t back) {
  Expr size = x.dim(axis);
  return x.sliceAlong(axis, apply<MinimumOp>(size, static_cast<double>(front)),
                      apply<MaximumOp>(size - (front + back), 0));
}

Expr columnOf(Expr matrix, Expr column) {
  return matrix.sliceAlong(1, column, matrix.builder().integer(1)).squeeze(1);
}

Expr columnOf(Expr matrix, int64_t column) {
  return columnOf(matrix, matrix.builder().integer(column));
}

Expr flatIndices(NodeContext &node, Expr indices, ArrayRef<Expr> sizes) {
  checkEqual(node, indices.dim(1), node.builder.integer(std::ssize(sizes)),
             "the indices and the dense tensor differ in rank:");
  Expr flat = node.builder.integer(0).broadcast(indices.dim(0));
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    Expr part = columnOf(indices, axis).wide();
    node.checkIndices(part, sizes[axis], strCat("an index along axis ", axis));
    flat = axis == 0 ? part : (flat * sizes[axis]) + part;
  }
  return afterChecks(node, flat);
}

Exprs withRowsOf(Exprs outer, Expr x, int64_t firstAxis) {
  llvm::append_range(outer, llvm::drop_begin(x.shape(), firstAxis));
  return outer;
}

Expr whereTrue(Expr mask) { return apply<NonzeroOp>(mask.flatten()).squeeze(1); }

Expr extentOf(Expr indices) {
  return apply<MaximumOp>(indices.wide().reduceAll(Reduction::Max), -1) + 1;
}

Expr countsOf(Expr ids, Expr count, Type element) {
  ExprBuilder &builder = ids.builder();
  return builder.scalar(element, 0)
      .broadcast(count)
      .scatter(Combining::Add, ids, builder.scalar(element, 1).broadcast(ids.shape()));
}

Expr splitsOf(Expr lengths) {
  return concat({lengths.like(0).expandDims(0), lengths.scan(Reduction::Sum, 0, false, false)}, 0);
}

Expr lengthsOf(Expr splits) { return trimmed(splits, 0, 1, 0) - trimmed(splits, 0, 0, 1); }

Expr rowIdsOf(Expr splits, Expr count) {
  // An item's row is the number of rows that have ended before it.
  return countsOf(trimmed(splits, 0, 1, 0), count + 1, count.element())
      .sliceAlong(0, count.like(0), count)
      .scan(Reduction::Sum, 0, false, false);
}

Expr splitsInput(NodeContext &node, size_t index, Expr count) {
  Expr splits = rankedInput(node, index, 1, "row splits").wide();
  node.check(splits.dim(0).compare(Comparison::Greater, 0), "the row splits are empty");
  Expr ascends = lengthsOf(splits).compare(Comparison::GreaterEqual, 0).reduceAll(Reduction::Min);
  Expr spans = apply<AndOp>(splits.reduceAll(Reduction::Min).compare(Comparison::Equal, 0),
                            splits.reduceAll(Reduction::Max).compare(Comparison::Equal, count));
  node.check(apply<AndOp>(ascends, spans),
             "row splits must ascend from 0 to the number of values; they and it are",
             {splits, count});
  return afterChecks(node, splits);
}

Exprs nestedSplitsInput(NodeContext &node, size_t levels) {
  Exprs nested(levels);
  Expr count = levels > 0 ? node.input(levels).dim(0) : Expr();
  for (size_t level = levels; level-- > 0;) {
    nested[level] = splitsInput(node, level, count);
    count = nested[level].dim(0) - 1;
  }
  return nested;
}

DistinctRows distinctRowsOf(Expr matrix) {
  Expr order = apply<ArgSortOp>(matrix);
  Expr sorted = matrix.gather(order);
  Expr numbers = order.positions();
  Expr differs =
      sorted.compare(Comparison::NotEqual, sorted.gather(apply<MaximumOp>(numbers - 1, 0)));
  Expr isFirst =
      apply<OrOp>(differs.reduce(Reduction::Max, 1), numbers.compare(Comparison::Equal, 0));
  Expr ranks = isFirst.wide().scan(Reduction::Sum, 0, false, false) - 1;
  return {sorted.gather(whereTrue(isFirst)), numbers.scatter(Combining::Replace, order, ranks)};
}

Expr segmentExtremes(Combining combining, Expr rows, Expr ids, Expr count) {
  return rows.like(0)
      .broadcast(withRowsOf({count}, rows, 1))
      .scatter(Combining::Replace, ids, rows)
      .scatter(combining, ids, rows);
}

} // namespace dtf::import::tensorflow
