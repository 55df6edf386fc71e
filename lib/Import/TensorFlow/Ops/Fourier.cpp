#include "Complex.h"
#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static void convertFourier(NodeContext &node) {
  StringRef op = node.node.op();
  bool isInverse = op.consume_front("I"), isReal = op.consume_front("R");
  int64_t numAxes = op == "FFT" ? 1 : op == "FFT2D" ? 2 : 3;
  Complex z = isReal && !isInverse ? Complex{node.input(0), {}} : complexInput(node, 0);
  int64_t rank = z.real.rank(), first = node.axis(-numAxes, rank);
  SmallVector<int64_t> lengths =
      isReal ? node.constants(1) : llvm::to_vector(z.real.type().getShape().drop_front(first));
  if (std::ssize(lengths) != numAxes || llvm::any_of(lengths, [](int64_t length) {
        return length < 1 || length > kLongestTransform;
      }))
    node.builder.fail("it needs ", numAxes, " lengths from 1 to ", kLongestTransform,
                      " that are known before the run");
  // The axis of the real numbers is the first to be transformed, and the last to be restored.
  for (int64_t done = 0; done < numAxes; ++done) {
    int64_t axis = isInverse ? first + done : rank - 1 - done, length = lengths[axis - first];
    bool isHalved = isReal && axis == rank - 1;
    if (axis != rank - 1)
      z = z.map([&](Expr x) { return x.moveAxes(axis, 1, rank - 1); });
    z = transform(isHalved && isInverse ? mirrored(z, length) : z, length,
                  isHalved && !isInverse ? (length / 2) + 1 : length, isInverse ? 1 : -1);
    z = z.map([&](Expr x) { return (isInverse ? x / length : x).moveAxes(rank - 1, 1, axis); });
  }
  if (isReal && isInverse)
    node.output(z.real);
  else
    outputComplex(node, z);
}

void addFourierOps(ConverterTable &table) {
  table.add("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D",
            convertFourier);
}

} // namespace dtf::import::tensorflow
