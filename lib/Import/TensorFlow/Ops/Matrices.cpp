// Factorizations, solves, inverses and determinants.

#include "Operands.h"
#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// 16-bit floats are computed in f32.
static Expr matricesInput(NodeContext &node, size_t index) {
  Expr x = operands::ofLeastRank(node, index, 2);
  return x.element().isF16() || x.element().isBF16() ? x.to(node.builder.getF32Type()) : x;
}

static void outputLikeInput(NodeContext &node, Expr x) {
  node.output(x.to(node.input(0).element()));
}

static Expr adjointIfAsked(NodeContext &node, Expr a) {
  return node.flag("adjoint") ? a.moveAxes(a.rank() - 1, 1, a.rank() - 2) : a;
}

static Expr identityLike(Expr a) {
  Expr places = a.builder().iota(a.dim(a.rank() - 1), a.builder().getI64Type());
  return places.expandDims(1).compare(Comparison::Equal, places);
}

static Expr diagonalOf(Expr a) {
  return zeroUnless(identityLike(a), a).reduce(Reduction::Sum, a.rank() - 1);
}

static Expr solveTriangle(Expr triangle, Expr x, bool isUpper, bool isUnit) {
  return x.builder().typed<TriangularSolveOp>(x.type(), x, triangle, isUpper, isUnit);
}

static std::pair<Expr, Expr> factorize(Expr a) {
  auto op = a.builder().emit<LuOp>(a.type(), LuOp::orderFor(a.type()), a);
  return {a.builder()(op.getFactors()), a.builder()(op.getOrder())};
}

static void checkInvertible(NodeContext &node, Expr triangle) {
  node.check(diagonalOf(triangle).compare(Comparison::NotEqual, 0), "a matrix is not invertible");
}

static Expr solve(NodeContext &node, Expr a, Expr b) {
  auto [factors, order] = factorize(adjointIfAsked(node, a));
  checkInvertible(node, factors);
  checkEqual(node, a.dim(a.rank() - 1), b.dim(b.rank() - 2),
             "the matrix and the right side differ in their rows:");
  Expr ordered = afterChecks(node, b).gather(order, a.rank() - 2, a.rank() - 2);
  return solveTriangle(factors, solveTriangle(factors, ordered, false, true), true, false);
}

static void convertTriangularSolve(NodeContext &node) {
  Expr a = adjointIfAsked(node, matricesInput(node, 0));
  Expr b = matricesInput(node, 1);
  auto batchOf = [](Expr x) { return x.like(0).broadcast(ArrayRef(x.shape()).drop_back(2)); };
  Exprs batch = (batchOf(a) + batchOf(b)).shape();
  auto spread = [&](Expr x) { return x.broadcast(withRowsOf(batch, x, x.rank() - 2)); };
  bool isUpper = node.flag("lower", true) == node.flag("adjoint");
  outputLikeInput(node, solveTriangle(spread(a), spread(b), isUpper, false));
}

/// The diagonal of U, and the sign of the rows' order.
static std::pair<Expr, Expr> pivotsOf(Expr a) {
  auto [factors, order] = factorize(a);
  int64_t last = order.rank() - 1;
  Expr places = a.builder().iota(order.dim(last), order.element());
  Expr inversions =
      apply<AndOp>(places.expandDims(1).compare(Comparison::Less, places),
                   order.expandDims(last + 1).compare(Comparison::Greater, order.expandDims(last)))
          .wide()
          .reduce(Reduction::Sum, {last, last + 1});
  return {diagonalOf(factors), (1 - (2 * apply<AndOp>(inversions, 1))).to(a.element())};
}

static void convertDeterminant(NodeContext &node) {
  auto [pivots, sign] = pivotsOf(matricesInput(node, 0));
  int64_t last = pivots.rank() - 1;
  sign = sign * apply<SignOp>(pivots).reduce(Reduction::Product, last);
  // A running product could overflow on its way.
  Expr logarithm =
      apply<LogOp>(apply<AbsOp>(pivots).to(node.builder.getF64Type())).reduce(Reduction::Sum, last);
  if (node.node.op() != "LogMatrixDeterminant")
    return outputLikeInput(node, sign * apply<ExpOp>(logarithm).to(sign.element()));
  outputLikeInput(node, sign);
  outputLikeInput(node, logarithm);
}

static void convertCrossProduct(NodeContext &node) {
  Expr a = operands::ofLeastRank(node, 0, 1), b = operands::ofRank(node, 1, a.rank());
  int64_t last = a.rank() - 1;
  auto turned = [&](Expr x, int by) {
    Expr places = node.builder.iota(node.builder.integer(3), node.builder.getI64Type());
    return withSize(x, last, 3).gather(apply<RemOp>(places + by, 3), last);
  };
  node.output((turned(a, 1) * turned(b, 2)) - (turned(a, 2) * turned(b, 1)));
}

static void convertDiag(NodeContext &node) {
  Expr x = operands::ofLeastRank(node, 0, 1);
  Expr flat = x.flatten();
  node.output(zeroUnless(identityLike(flat), flat).reshape(withRowsOf(x.shape(), x, 0)));
}

static void convertDiagPart(NodeContext &node) {
  Expr x = operands::ofLeastRank(node, 0, 2);
  int64_t half = x.rank() / 2;
  if (x.rank() % 2 != 0)
    node.builder.fail("it needs an even rank, but has ", x.getType());
  for (int64_t axis = 0; axis < half; ++axis)
    checkEqual(node, x.dim(axis), x.dim(half + axis), "the halves of the shape differ:");
  Expr count = x.count(llvm::to_vector(llvm::seq(half)));
  node.output(afterChecks(node, x)
                  .flatten()
                  .gather(node.builder.iota(count, count.element()) * (count + 1))
                  .reshape(withRowsOf({}, x, half)));
}

void addMatrixOps(ConverterTable &table) {
  table.add("Cholesky BatchCholesky", [](NodeContext &node) {
    Expr a = matricesInput(node, 0);
    outputLikeInput(node, node.builder.typed<CholeskyOp>(a.type(), a));
  });
  table.add("Lu", [](NodeContext &node) {
    auto [factors, order] = factorize(matricesInput(node, 0));
    checkInvertible(node, factors);
    outputLikeInput(node, factors);
    node.output(order.to(node.element("output_idx_type", tf::DT_INT32)));
  });
  table.add("MatrixSolve BatchMatrixSolve", [](NodeContext &node) {
    Expr a = matricesInput(node, 0);
    operands::ofRank(node, 1, a.rank());
    outputLikeInput(node, solve(node, a, matricesInput(node, 1)));
  });
  table.add("MatrixInverse BatchMatrixInverse", [](NodeContext &node) {
    Expr a = matricesInput(node, 0);
    outputLikeInput(node, solve(node, a, identityLike(a).to(a.element()).broadcast(a.shape())));
  });
  table.add("MatrixTriangularSolve BatchMatrixTriangularSolve", convertTriangularSolve);
  table.add("MatrixDeterminant BatchMatrixDeterminant LogMatrixDeterminant", convertDeterminant);
  table.add("Cross", convertCrossProduct);
  table.add("Diag", convertDiag);
  table.add("DiagPart", convertDiagPart);
}

} // namespace dtf::import::tensorflow
