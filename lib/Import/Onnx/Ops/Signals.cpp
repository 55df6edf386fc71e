// Fourier transforms and their windows. A signal's last axis has its real part, and any imaginary
// one.

#include "../../Common/Fourier.h"
#include "Formulas.h"

#include <numbers>

using namespace mlir;

namespace dtf::import::onnx {

/// Transforms `axis` of a signal.
static Expr fourier(NodeContext &node, Expr signal, int64_t axis, std::optional<int64_t> given,
                    bool isInverse, bool isOneSided) {
  int64_t last = signal.rank() - 1, parts = node.staticSize(signal, last);
  if (axis == last || parts < 1 || parts > 2)
    node.builder.fail("the last axis of ", signal.getType(),
                      " must have a signal's one or two parts");
  Expr turned = widen(signal).moveAxes(axis, 1, last - 1);
  Complex z{sliceOf(turned, last, 0, 1).squeeze(last),
            parts == 2 ? sliceOf(turned, last, 1, 1).squeeze(last) : Expr()};
  bool givesReals = isInverse && isOneSided;
  int64_t length = given        ? *given
                   : givesReals ? 2 * (node.staticSize(signal, axis) - 1)
                                : node.staticSize(signal, axis);
  if (length < 1 || length > kLongestTransform)
    node.builder.fail("its length must be from 1 to ", kLongestTransform, ", not ", length);
  if (givesReals)
    z = mirrored({z.real, z.imaginary ? z.imaginary : z.real * 0}, length);
  z = transform(z, length, isOneSided && !isInverse ? (length / 2) + 1 : length,
                isInverse ? 1 : -1);
  z = z.map([&](Expr x) { return (isInverse ? x / length : x).expandDims(last); });
  return (givesReals ? z.real : concat({z.real, z.imaginary}, last))
      .moveAxes(last - 1, 1, axis)
      .to(signal.element());
}

static void convertDFT(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.has(2) ? node.constant(2) : node.integer("axis", node.opset < 20 ? 1 : -2);
  node.output(fourier(node, x, node.axis(axis, x.rank()),
                      node.has(1) ? std::optional(node.constant(1)) : std::nullopt,
                      node.flag("inverse"), node.flag("onesided")));
}

static void convertSTFT(NodeContext &node) {
  Expr signal = node.input(0), step = node.scalar(1).wide();
  signal = signal.rank() == 2 ? signal.expandDims(2) : node.input(0, 3);
  int64_t length =
      node.has(3) ? node.constant(3)
                  : node.staticSize(node.has(2) ? node.input(2, 1) : signal, node.has(2) ? 0 : 1);
  Expr size = node.builder.integer(length), count = (signal.dim(1) - size + step) / step;
  Expr frames = signal.gather((upTo(count).expandDims(1) * step) + upTo(size), 1);
  frames = node.has(2) ? frames * node.input(2, 1).expandDims(1) : frames;
  node.output(fourier(node, frames, 2, length, /*isInverse=*/false, node.flag("onesided", true)));
}

/// A sum of the cosines of one turn, of two, and so on, with signs that alternate.
static void outputWindow(NodeContext &node, ArrayRef<double> coefficients) {
  Type real = node.builder.getF64Type();
  Expr size = node.scalar(0).wide(),
       period = (node.flag("periodic", true) ? size : size - 1).to(real);
  Expr angles = node.builder.iota(size, real) * (2 * std::numbers::pi) / period,
       sum = angles.like(coefficients.front());
  for (auto [turns, each] : llvm::enumerate(coefficients.drop_front()))
    sum = sum + (apply<CosOp>(angles * (turns + 1)) * (turns % 2 == 0 ? -each : each));
  node.output(sum.to(node.element("output_datatype", node.builder.getF32Type())));
}

void addSignalOps(ConverterTable &table) {
  table.add("DFT", convertDFT);
  table.add("STFT", convertSTFT);
  table.add("HannWindow", [](NodeContext &node) { outputWindow(node, {0.5, 0.5}); });
  table.add("BlackmanWindow", [](NodeContext &node) { outputWindow(node, {0.42, 0.5, 0.08}); });
  table.add("HammingWindow", [](NodeContext &node) {
    double alpha = node.opset < 29 ? 25.0 / 46 : 0.54;
    outputWindow(node, {node.real("alpha", alpha), node.real("beta", 1 - alpha)});
  });
}

} // namespace dtf::import::onnx
