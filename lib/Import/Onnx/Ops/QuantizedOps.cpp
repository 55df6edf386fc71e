// The operator form of quantized models. Each op is its float op between the two conversions.

#include "Formulas.h"
#include "Quantization.h"
#include "Windows.h"

using namespace mlir;

namespace dtf::import::onnx {

static Quantized inFloat(Quantized x) {
  x.scale = widen(x.scale);
  return x;
}

/// The bytes with or without a sign, and the zero, as i32, that leaves their meaning as it was.
static std::pair<Expr, Expr> asBytes(const Quantized &x, bool isSigned) {
  ExprBuilder &builder = x.data.builder();
  Type wide = builder.getI32Type(),
       byte = isSigned ? builder.getI8Type() : builder.getIntegerType(8, false);
  Expr zero = x.zero ? x.zero.to(wide) : builder.scalar(wide, 0);
  if (x.data.element() == byte)
    return {x.data, zero};
  int shift = isSigned ? -128 : 128;
  return {(x.data.to(wide) + shift).to(byte), zero + shift};
}

/// The product of the centered integers. The CPU multiplies bytes, so the zeros come off
/// afterwards.
static Expr multiplyIntegers(const Quantized &a, const Quantized &b, bool transposesB) {
  if (a.data.rank() < 2 || b.data.rank() != 2 || !a.data.element().isInteger(8) ||
      !b.data.element().isInteger(8) || (b.zero && b.zero.rank() > 1))
    return matmul(a.centered(), b.centered(), false, transposesB);
  auto [left, leftZero] = asBytes(a, /*isSigned=*/false);
  auto [right, rightZero] = asBytes(b, /*isSigned=*/true);
  int64_t last = left.rank() - 1, deep = transposesB ? 1 : 0;
  Expr sums = left.builder().make<WideningMatmulOp>(left, right, false, transposesB);
  Type wide = sums.element();
  sums = sums - (a.spread(leftZero) * (right.to(wide).reduce(Reduction::Sum, deep) -
                                       (rightZero * right.dim(deep).to(wide))));
  if (splatIntegerOf(rightZero.wide()) == 0)
    return sums;
  return sums - (rightZero * left.to(wide).reduce(Reduction::Sum, last, /*keepDims=*/true));
}

Expr multiplyQuantized(const Quantized &a, const Quantized &b, bool transposesB) {
  Type real = a.data.builder().getF32Type();
  return multiplyIntegers(a, b, transposesB).to(real) *
         (a.spread(a.scale).to(real) * b.scale.to(real));
}

/// With the scale and the zero that are inputs from `first` on.
static void outputQuantized(NodeContext &node, Expr y, size_t first, Type element) {
  if (!node.has(first)) {
    node.output(y);
    return;
  }
  Quantized form{y, widen(node.scalar(first)),
                 node.has(first + 1) ? node.scalar(first + 1) : Expr()};
  node.output(form.requantize(y, form.zero ? form.zero.element() : element));
}

static constexpr size_t kNoInput = SIZE_MAX;

static void convertMatMulInteger(NodeContext &node) {
  Quantized a = Quantized::of(node, 0, kNoInput, 2, -2), b = Quantized::of(node, 1, kNoInput, 3);
  node.output(multiplyIntegers(a, b, false));
}

static void convertQLinearMatMul(NodeContext &node) {
  Quantized a = Quantized::of(node, 0, 1, 2, -2);
  outputQuantized(node, multiplyQuantized(a, Quantized::of(node, 3, 4, 5)), 6, a.data.element());
}

static void convertQGemm(NodeContext &node) {
  bool transposesB = node.flag("transB");
  Quantized a = Quantized::of(node, 0, 1, 2), b = Quantized::of(node, 3, 4, 5, transposesB ? 0 : 1);
  a.data = node.flag("transA") ? a.data.transpose({1, 0}) : a.data;
  Expr y = multiplyQuantized(a, b, transposesB);
  y = y * node.real("alpha", 1);
  if (node.has(6))
    y = y + (node.input(6).to(y.element()) * (a.scale * b.scale * node.real("alpha", 1)));
  outputQuantized(node, y, 7, a.data.element());
}

static void convertDynamicQuantizeMatMul(NodeContext &node) {
  Expr y = multiplyQuantized(quantizeDynamically(node.input(0)), Quantized::of(node, 1, 2, 3));
  node.output(node.has(4) ? y + node.input(4) : y);
}

static void convertMatMulIntegerToFloat(NodeContext &node) {
  Expr y = multiplyQuantized(Quantized::of(node, 0, 2, 4, -2), Quantized::of(node, 1, 3, 5));
  y = y.to(node.input(2).element());
  node.output(node.has(6) ? y + node.input(6) : y);
}

/// The convolution of the centered integers, as `multiplyIntegers` has their product; or null.
static Expr convolveIntegers(NodeContext &node, const Quantized &x, const Quantized &weights) {
  auto isBytes = [](const Quantized &each, int64_t rankOfParameters) {
    int64_t rank = std::max(each.scale.rank(), each.zero ? each.zero.rank() : 0);
    return each.data.element().isInteger(8) && each.blockSize == 0 && rank <= rankOfParameters &&
           (rank == 0 || each.axis == 0);
  };
  int64_t rank = x.data.rank();
  if (!isBytes(x, 0) || !isBytes(weights, 1) || rank < 3 || rank > 4 ||
      weights.data.rank() != rank || node.count("group", 1) != 1)
    return {};
  auto [image, imageZero] = asBytes(x, /*isSigned=*/false);
  auto [filter, filterZero] = asBytes(weights, /*isSigned=*/true);
  auto centeredSums = [&](Expr taps) {
    Expr totals = taps.to(imageZero.element()).reduce(Reduction::Sum, axesFrom(1, rank));
    Expr sums = convolveBytes(node, image, taps, imageZero.to(image.element()));
    return splatIntegerOf(imageZero.wide()) == 0 ? sums
                                                 : sums - (imageZero * along(totals, 1, rank));
  };
  if (splatIntegerOf(filterZero.wide()) == 0)
    return centeredSums(filter);
  Expr ones = filter.like(1).broadcast(shapeWith(filter, 0, node.builder.integer(1)));
  return centeredSums(filter) - (along(filterZero, 1, rank) * centeredSums(ones));
}

Expr convolveQuantized(NodeContext &node, const Quantized &x, const Quantized &weights) {
  Expr sums = convolveIntegers(node, x, weights);
  Type real = node.builder.getF32Type();
  return sums ? sums.to(real) * along(x.scale.to(real) * weights.scale.to(real), 1, sums.rank())
              : sums;
}

static Expr convolveInFloat(NodeContext &node, const Quantized &x, const Quantized &weights) {
  Type real = node.builder.getF32Type();
  return convolve(node, x.centered().to(real), weights.centered().to(real));
}

static void convertConvInteger(NodeContext &node) {
  Quantized x = Quantized::of(node, 0, kNoInput, 2),
            weights = Quantized::of(node, 1, kNoInput, 3, 0);
  if (Expr sums = convolveIntegers(node, x, weights))
    node.output(sums);
  else
    node.output(convolve(node, x.centered(), weights.centered())).asFloat =
        convolveInFloat(node, x, weights);
}

static void convertQLinearConv(NodeContext &node) {
  Quantized x = Quantized::of(node, 0, 1, 2), weights = Quantized::of(node, 3, 4, 5, 0);
  Expr sums = convolveIntegers(node, x, weights);
  sums = sums ? sums.to(node.builder.getF32Type()) : convolveInFloat(node, x, weights);
  if (node.has(8))
    sums = sums + along(node.input(8, 1).to(sums.element()), 1, sums.rank());
  outputQuantized(node, sums * along(x.scale * weights.scale, 1, sums.rank()), 6, x.data.element());
}

/// For an op whose inputs are one tensor with its scale and zero, and then those of its output.
static void addRequantizing(ConverterTable &table, StringRef op,
                            Expr (*formula)(NodeContext &, Expr)) {
  table.add(op, [formula](NodeContext &node) {
    Quantized x = inFloat(Quantized::of(node, 0, 1, 2));
    int64_t channels = node.flag("channels_last") ? node.axis(-1, x.data.rank()) : -1;
    Expr floats = channels > 0 ? x.dequantize().moveAxes(channels, 1, 1) : x.dequantize();
    Expr y = formula(node, floats);
    outputQuantized(node, channels > 0 ? y.moveAxes(1, 1, channels) : y, 3, x.data.element());
  });
}

static void convertQLinearConcat(NodeContext &node) {
  Exprs parts{Quantized::of(node, 2, 3, 4).dequantize()};
  for (size_t first = 5; first < node.numInputs(); first += 3)
    parts.push_back(Quantized::of(node, first, first + 1, first + 2).dequantize());
  outputQuantized(node, concat(parts, node.axis(node.required("axis").i(), parts.front().rank())),
                  0, node.input(2).element());
}

void addQuantizedOps(ConverterTable &table) {
  table.add("MatMulInteger", convertMatMulInteger);
  table.add("QLinearMatMul", convertQLinearMatMul);
  table.add("ConvInteger", convertConvInteger);
  table.add("QLinearConv", convertQLinearConv);
  table.add("ms.QGemm", convertQGemm);
  table.add("ms.DynamicQuantizeMatMul", convertDynamicQuantizeMatMul);
  table.add("ms.MatMulIntegerToFloat", convertMatMulIntegerToFloat);
  table.add("ms.QLinearConcat", convertQLinearConcat);
  table.add("ms.QLinearAdd ms.QLinearMul", [](NodeContext &node) {
    Expr a = Quantized::of(node, 0, 1, 2).dequantize(),
         b = Quantized::of(node, 3, 4, 5).dequantize();
    outputQuantized(node, node.node.op_type() == "QLinearAdd" ? a + b : a * b, 6,
                    node.input(0).element());
  });
  addRequantizing(table, "ms.QLinearSigmoid",
                  [](NodeContext &, Expr x) { return apply<SigmoidOp>(x); });
  addRequantizing(table, "ms.QLinearLeakyRelu", [](NodeContext &node, Expr x) {
    return activate(node, "LeakyRelu", x,
                    [&](int, double fallback) { return node.real("alpha", fallback); });
  });
  addRequantizing(table, "ms.QLinearAveragePool", averagePool);
  addRequantizing(table, "ms.QLinearGlobalAveragePool", [](NodeContext &, Expr x) {
    return x.reduce(Reduction::Mean, axesFrom(2, x.rank()), /*keepDims=*/true);
  });
  addRequantizing(table, "ms.QLinearSoftmax", [](NodeContext &node, Expr x) {
    int64_t axis = node.axis(node.integer("axis", -1), x.rank());
    if (node.integer("opset", 13) < 13 && axis != x.rank() - 1)
      node.refuse("a QLinearSoftmax over several axes");
    return normalizeAlong<SoftmaxOp>(x, axis);
  });
}

} // namespace dtf::import::onnx
