// Ops that take the last axis of a tensor for a set. The other axes say which set it is.

#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static SparseTensor sparseSets(NodeContext &node, size_t first) {
  SparseTensor sets = sparseInput(node, first);
  node.check(sets.rank().compare(Comparison::GreaterEqual, 2),
             "sets need a rank of 2 at least, but the shape is", sets.shape);
  if (node.flag("validate_indices", true))
    checkCanonical(node, sets);
  return sets;
}

static SparseTensor denseSets(NodeContext &node, size_t input) {
  Expr x = node.input(input);
  if (x.rank() < 2)
    node.builder.fail("sets need a rank of 2 at least, but input ", input, " is ", x.getType());
  Expr everywhere = node.builder.integer(1, node.builder.getI1Type()).broadcast(x.shape());
  return {apply<NonzeroOp>(everywhere), x.flatten(),
          node.builder.pack(x.shape(), node.builder.getI64Type())};
}

/// The distinct values in ascending order. Unlike them, their positions are always integers.
static DistinctRows numbered(Expr values) {
  return distinctRowsOf((values.holdsStrings() ? values : values.wide()).expandDims(1));
}

/// The distinct pairs of a set and the number of one of its values.
static DistinctRows membersOf(Expr indices, const DistinctRows &values) {
  return distinctRowsOf(concat({trimmed(indices, 1, 0, 1), values.positions.expandDims(1)}, 1));
}

static Expr isInResult(NodeContext &node, Expr isInA, Expr isInB) {
  std::string operation = StringRef(node.text("set_operation")).lower();
  if (operation == "union")
    return apply<OrOp>(isInA, isInB);
  if (operation == "intersection")
    return apply<AndOp>(isInA, isInB);
  if (operation != "a-b" && operation != "b-a")
    node.builder.fail("'", operation, "' is none of union, intersection, a-b and b-a");
  return apply<NotOp>(operation == "a-b" ? isInB : isInA);
}

static void convertOperation(NodeContext &node) {
  StringRef op = node.node.op();
  bool isFirstDense = op.starts_with("Dense");
  SparseTensor a = isFirstDense ? denseSets(node, 0) : sparseSets(node, 0);
  SparseTensor b =
      op.contains("ToDense") ? denseSets(node, 1) : sparseSets(node, isFirstDense ? 1 : 3);
  Expr outer = simplifyShortIntegers(trimmed(a.shape, 0, 0, 1));
  checkEqual(node, outer, simplifyShortIntegers(trimmed(b.shape, 0, 0, 1)),
             "the sets differ in the sizes before the last:");

  DistinctRows values = numbered(concat({a.values, b.values}, 0));
  DistinctRows members = membersOf(concat({a.indices, b.indices}, 0), values);
  Expr zero = node.builder.integer(0);
  auto isAmong = [&](Expr start, Expr count) {
    return countsOf(members.positions.sliceAlong(0, start, count), members.count(), zero.element())
        .compare(Comparison::Greater, 0);
  };
  Expr isInA = isAmong(zero, a.values.dim(0));
  Expr isInB = isAmong(a.values.dim(0), b.values.dim(0));
  Expr kept = members.rows.gather(whereTrue(isInResult(node, isInA, isInB)));

  // Each set's members are numbered from 0.
  Expr owners = trimmed(kept, 1, 0, 1);
  DistinctRows sets = distinctRowsOf(owners);
  Expr starts = countsOf(sets.positions, sets.count(), zero.element())
                    .scan(Reduction::Sum, 0, /*isExclusive=*/true, /*isReversed=*/false);
  Expr places = sets.positions.positions() - starts.gather(sets.positions);
  outputSparse(
      node, {concat({owners, places.expandDims(1)}, 1),
             values.rows.squeeze(1).gather(columnOf(kept, kept.dim(1) - 1)).to(a.values.element()),
             concat({outer, extentOf(places).expandDims(0)}, 0)});
}

static void convertSetSize(NodeContext &node) {
  SparseTensor x = sparseSets(node, 0);
  Exprs sizes = denseSizes(node, x.shape);
  if (sizes.size() < 2)
    node.builder.fail("sets need a rank of 2 at least, but have ", sizes.size());
  sizes.pop_back();
  Expr owners = trimmed(membersOf(x.indices, numbered(x.values)).rows, 1, 0, 1);
  Expr count = node.builder.integer(0).broadcast(sizes).count();
  node.output(
      countsOf(flatIndices(node, owners, sizes), count, node.builder.getI32Type()).reshape(sizes));
}

void addSetOps(ConverterTable &table) {
  table.add("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation",
            convertOperation);
  table.add("SetSize", convertSetSize);
}

} // namespace dtf::import::tensorflow
