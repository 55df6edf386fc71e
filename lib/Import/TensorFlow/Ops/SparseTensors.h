// What the converters of sparse and ragged tensors share.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_SPARSETENSORS_H
#define DTF_IMPORT_TENSORFLOW_OPS_SPARSETENSORS_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

struct SparseTensor {
  /// As an i64 scalar, which may be known only during the run.
  Expr rank() const { return shape.dim(0); }
  /// Its entries at these positions.
  SparseTensor pick(Expr positions) const {
    return {indices.gather(positions), values.gather(positions), shape};
  }

  Expr indices, values, shape;
};

/// An input that must have this rank. `what` names it in the error.
Expr rankedInput(NodeContext &node, size_t index, int64_t rank, llvm::StringRef what);
/// Checks the three parts against each other. If one of them tells the rank, they all do.
SparseTensor sparseInput(NodeContext &node, size_t indices, size_t values, size_t shape);
inline SparseTensor sparseInput(NodeContext &node, size_t first) {
  return sparseInput(node, first, first + 1, first + 2);
}
void outputSparse(NodeContext &node, const SparseTensor &tensor);

/// `x`, once the node's checks so far have passed. Their messages say more than those of the ops
/// that would trip over it.
Expr afterChecks(NodeContext &node, Expr x);
/// Fails the step unless two sizes, or two shapes, are equal.
void checkEqual(NodeContext &node, Expr first, Expr second, llvm::StringRef message);
/// Fails the step unless the entries are in range, distinct and in row-major order.
void checkCanonical(NodeContext &node, const SparseTensor &tensor);
/// The sizes in a dense shape, which decide a rank. If nothing tells how many they are, the tensor
/// is taken for a matrix, and the run checks that.
Exprs denseSizes(NodeContext &node, Expr shape);

/// `x`, with a size that the run checks.
Expr withSize(Expr x, int64_t axis, int64_t size);
/// All but the first `front` and the last `back` positions along an axis.
Expr trimmed(Expr x, int64_t axis, int64_t front, int64_t back);
Expr columnOf(Expr matrix, Expr column);
Expr columnOf(Expr matrix, int64_t column);
/// The position of each entry in the flattened dense tensor. It fails the step if one is outside.
Expr flatIndices(NodeContext &node, Expr indices, llvm::ArrayRef<Expr> sizes);
/// `outer`, and then the sizes of `x` from `firstAxis` on.
Exprs withRowsOf(Exprs outer, Expr x, int64_t firstAxis);

/// The positions of a mask's true elements, in its flattened form.
Expr whereTrue(Expr mask);
/// One more than the largest index.
Expr extentOf(Expr indices);
/// How many of `ids` name each of `count` rows.
Expr countsOf(Expr ids, Expr count, mlir::Type element);
/// Where rows of these lengths begin, and where the last ends.
Expr splitsOf(Expr lengths);
Expr lengthsOf(Expr splits);
/// The row of each of the `count` items that `splits` divides.
Expr rowIdsOf(Expr splits, Expr count);
/// An input as i64. The step fails unless it ascends from 0 to `count`.
Expr splitsInput(NodeContext &node, size_t index, Expr count);
/// The splits that are the node's first `levels` inputs, outermost first. The values follow them.
Exprs nestedSplitsInput(NodeContext &node, size_t levels);

/// A matrix's distinct rows in ascending order, and where each of its rows is among them.
struct DistinctRows {
  Expr count() const { return rows.dim(0); }

  Expr rows, positions;
};
DistinctRows distinctRowsOf(Expr matrix);

/// The largest or the least of the rows that have each id, and zeros where there are none.
Expr segmentExtremes(Combining combining, Expr rows, Expr ids, Expr count);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_SPARSETENSORS_H
