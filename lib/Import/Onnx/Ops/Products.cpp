// Products of matrices, and determinants.

#include "../../Common/Einsum.h"
#include "Formulas.h"
#include "Quantization.h"

using namespace mlir;

namespace dtf::import::onnx {

/// Whether it is bytes with one scale and zero, or one for each index along `axis`.
static bool isBytesAlong(const Flow &flow, int64_t axis) {
  const Quantized *x = flow.quantized.get();
  return x && x->data.element().isInteger(8) && x->data.rank() >= 2 && x->blockSize == 0 &&
         ((x->scale.rank() == 0 && (!x->zero || x->zero.rank() == 0)) || x->axis == axis);
}

/// Operands that were integers are read as those.
static Expr timesInput(NodeContext &node, Expr a, size_t index, bool isTransposed) {
  Flow b = node.flow(index);
  if (Flow first = node.flow(0); first.value == a && isBytesAlong(first, a.rank() - 2) &&
                                 isBytesAlong(b, isTransposed ? 0 : 1) &&
                                 b.quantized->narrowBits == 0 && b.quantized->data.rank() == 2)
    return multiplyQuantized(*first.quantized, *b.quantized, isTransposed).to(a.element());
  Expr product = b.quantized ? b.quantized->multiply(a, isTransposed) : Expr();
  return product ? product : matmul(a, node.input(index), false, isTransposed);
}

static Expr timesReal(Expr x, double factor) {
  if (isa<FloatType>(x.element()) || factor == std::round(factor))
    return x * factor;
  return (x.to(x.builder().getF64Type()) * factor).to(x.element());
}

static Expr gemm(NodeContext &node) {
  Expr a = node.flag("transA") ? node.input(0, 2).transpose({1, 0}) : node.input(0, 2);
  node.input(1, 2);
  Expr product = timesReal(timesInput(node, a, 1, node.flag("transB")), node.real("alpha", 1));
  double beta = node.real("beta", 1);
  return node.optional(2) && beta != 0 ? product + timesReal(node.input(2), beta) : product;
}

static void convertFusedGemm(NodeContext &node) {
  node.output(
      activate(node, node.required("activation").s(), gemm(node), [&](int which, double fallback) {
        return node.real(which == 0 ? "activation_alpha" : "activation_beta", fallback);
      }));
}

static void convertFusedMatMul(NodeContext &node) {
  auto operand = [&](size_t index, StringRef letter) {
    Expr x = node.input(index);
    bool movesBatch = node.flag(("transBatch" + letter).str()),
         flips = node.flag(("trans" + letter).str());
    if (movesBatch && x.rank() > 2)
      x = x.moveAxes(0, 1, x.rank() - 2);
    return flips && x.rank() > 1 ? x.moveAxes(x.rank() - 1, 1, x.rank() - 2) : x;
  };
  Expr a = operand(0, "A");
  node.output(timesReal(matmul(a, operand(1, "B")), node.real("alpha", 1)));
}

static void convertEinsum(NodeContext &node) {
  node.output(
      einsum(node.required("equation").s(), node.inputsFrom(0), [&](Expr first, Expr second) {
        node.check(first.compare(Comparison::Equal, second),
                   "the inputs differ in the size of an axis to sum over:", {first, second});
      }));
}

/// Each row gets a copy of the matrices that it has chosen.
static void convertGroupedMatMul(NodeContext &node) {
  Expr weights = node.input(1, 3), groups = node.input(2, 2);
  Expr product = matmul(node.input(0, 2).expandDims({1, 2}), weights.gather(groups), false,
                        node.flag("transB"))
                     .squeeze(2);
  node.output(node.has(3) ? product + node.input(3, 2).gather(groups) : product);
}

static void convertDet(NodeContext &node) {
  Expr x = widen(node.input(0));
  int64_t rows = node.axis(-2, x.rank()), columns = rows + 1;
  auto lu = node.builder.emit<LuOp>(x.type(), LuOp::orderFor(x.type()), x);
  Expr order = node.builder(lu.getOrder()), places = upTo(x.dim(rows));
  Expr diagonal = places.expandDims(1).compare(Comparison::Equal, places);
  Expr isInverted =
      both(places.expandDims(1).compare(Comparison::Less, places),
           order.expandDims(columns).compare(Comparison::Greater, order.expandDims(rows)));
  Expr factors =
      diagonal.select(node.builder(lu.getFactors()), isInverted.select(x.like(-1), x.like(1)));
  node.output(factors.reduce(Reduction::Product, {rows, columns}).to(node.input(0).element()));
}

void addProductOps(ConverterTable &table) {
  table.add("MatMul",
            [](NodeContext &node) { node.output(timesInput(node, node.input(0), 1, false)); });
  table.add("Gemm", [](NodeContext &node) { node.output(gemm(node)); });
  table.add("ms.FusedGemm", convertFusedGemm);
  table.add("ms.FusedMatMul", convertFusedMatMul);
  table.add("Einsum", convertEinsum);
  table.add("GroupedMatMul", convertGroupedMatMul);
  table.add("Det", convertDet);
}

} // namespace dtf::import::onnx
