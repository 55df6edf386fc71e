// Random ops. The standard leaves the generator open, so a seed gives the same numbers in each run
// of dtf, but not those of another runtime.

#include "Formulas.h"

#include <bit>

using namespace mlir;

namespace dtf::import::onnx {

template <typename Op>
static Expr draw(NodeContext &node, ArrayRef<Expr> shape, Type element) {
  // Dropout's seed is an integer, and the others' a float.
  const ox::Attribute *seed = node.attribute("seed");
  uint64_t bits = seed ? seed->i() + std::bit_cast<uint32_t>(seed->f()) : 0;
  SmallVector<Value> open;
  Type type = node.builder.typeWith(shape, element, open);
  return node.builder(node.builder
                          .emit<Op>(type, node.builder.getType<TokenType>(), open, ValueRange(),
                                    ValueRange(), bits, /*seed2=*/seed ? 1 : 0)
                          .getResult());
}

static void convertRandom(NodeContext &node) {
  StringRef op = node.node.op_type();
  bool isLike = op.ends_with("Like");
  Type element =
      node.element("dtype", isLike ? node.input(0).element() : node.builder.getF32Type());
  Exprs shape = isLike ? node.input(0).shape()
                       : llvm::map_to_vector<3>(node.integers("shape"), [&](int64_t size) {
                           return node.builder.integer(size);
                         });
  if (op.contains("Normal")) {
    node.output((draw<RandomNormalOp>(node, shape, element) * node.real("scale", 1)) +
                node.real("mean", 0));
    return;
  }
  double low = node.real("low", 0);
  node.output((draw<RandomUniformOp>(node, shape, element) * (node.real("high", 1) - low)) + low);
}

static void convertBernoulli(NodeContext &node) {
  Expr chances = widen(node.input(0));
  node.output(draw<RandomUniformOp>(node, chances.shape(), chances.element())
                  .compare(Comparison::Less, chances)
                  .to(node.element("dtype", node.input(0).element())));
}

static void convertMultinomial(NodeContext &node) {
  Expr sums = apply<SoftmaxOp>(widen(node.input(0, 2))).scan(Reduction::Sum, 1, false, false);
  Expr places =
      draw<RandomUniformOp>(node, {sums.dim(0), node.builder.integer(node.count("sample_size", 1))},
                            sums.element()) *
      sums.reduce(Reduction::Max, 1, /*keepDims=*/true);
  Expr classes = node.builder.typed<SearchSortedOp>(places.type().clone(node.builder.getI64Type()),
                                                    places, sums);
  node.output(apply<MinimumOp>(classes, sums.dim(1) - 1)
                  .to(node.element("dtype", node.builder.getI32Type())));
}

static void convertDropout(NodeContext &node) {
  node.ignore("ratio seed");
  Expr x = node.input(0);
  Expr ratio = node.has(1) ? widen(node.scalar(1)) : widen(x).like(0.5);
  if (!node.has(2) || splatIntegerOf(node.scalar(2)) == 0) {
    node.output(x);
    node.output(node.builder.integer(1, node.builder.getI1Type()).broadcast(x.shape()));
    return;
  }
  ratio = zeroUnless(node.scalar(2), ratio);
  Expr isKept = draw<RandomUniformOp>(node, x.shape(), ratio.element())
                    .compare(Comparison::GreaterEqual, ratio);
  node.output(zeroUnless(isKept, x / (1 - ratio).to(x.element())));
  node.output(isKept);
}

void addRandomOps(ConverterTable &table) {
  table.add("RandomNormal RandomNormalLike RandomUniform RandomUniformLike", convertRandom);
  table.add("Bernoulli", convertBernoulli);
  table.add("Multinomial", convertMultinomial);
  table.add("Dropout", convertDropout);
}

} // namespace dtf::import::onnx
