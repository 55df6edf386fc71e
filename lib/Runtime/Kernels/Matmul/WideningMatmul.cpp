// Products of 16-bit floats and of bytes. Both operands become matrices of the 4-byte words that
// the CPU multiplies best, and from there on the product is like any other.

#include "../Kernels.h"
#include "../ShapeRules.h"
#include "PackedWeights.h"
#include "Widening.h"

namespace dtf {
namespace {

template <typename OfA, typename OfB = OfA>
class WideningMatmulKernel : public Kernel {
public:
  WideningMatmulKernel(const KernelSetup &setup, const instr::WideningMatmul &attributes,
                       tiles::Word word)
      : gemm(setup.instruction.outputs[0].type.element, setup.target.instructionSet, word),
        weights(attributes.steadyWeights), transposeA(attributes.transposeA),
        transposeB(attributes.transposeB) {}

  void start(const Call &call) const override { call.finish(run(call)); }
  bool isArithmetic() const override { return true; }

  int64_t cost(const Call &call) const override {
    const Tensor &a = call.input(0), &b = call.input(1);
    auto columns = static_cast<double>(b.shape()[transposeB ? 0 : 1]);
    return costOfProducts(static_cast<double>(a.size()) * columns / OfA::kPerWord) +
           ((a.size() + b.size()) / 4);
  }

private:
  Status run(const Call &call) const {
    DTF_ASSIGN(Shape shape, matmulShapeOf(call, transposeA, transposeB));
    DTF_TRY(call.allocateOutput(0, shape));
    const Tensor &a = call.input(0), &c = call.output(0);
    if (a.size() == 0 || c.size() == 0) {
      std::fill_n(c.data(), c.byteSize(), std::byte());
      return {};
    }
    int64_t columns = shape.back(), rows = c.size() / columns, depth = a.size() / rows;
    int64_t words = divideUp(depth, OfA::kPerWord);
    Product product{.aRows = AccessPattern::line(rows, transposeA ? 1 : words),
                    .aDepth = AccessPattern::line(words, transposeA ? rows : 1),
                    .bDepth = AccessPattern::line(words, 1),
                    .columns = columns,
                    .bColumnStride = words,
                    .c = c.data(),
                    .cRows = AccessPattern::line(rows, columns)};
    DTF_ASSIGN(Tensor left, wordsOfA(call, rows, depth));
    DTF_ASSIGN(Buffer right, panelsOfB(call, product, depth));
    product.a = left.data();
    product.packedB = right.data();
    return multiplyAll(call, gemm, 1, [&](int64_t) { return product; });
  }

  Result<Tensor> wordsOfA(const Call &call, int64_t rows, int64_t depth) const {
    const Tensor &a = call.input(0);
    int64_t words = divideUp(depth, OfA::kPerWord);
    if (OfA::kKeepsBits && !transposeA && depth % OfA::kPerWord == 0)
      return a;
    DTF_ASSIGN(Tensor copy, Tensor::allocate(gemm.type, {rows, words}));
    if (transposeA)
      OfA::interleave(gemm.set, a.data(), depth, rows, {0, rows}, copy.data(), rows);
    else
      call.parallelFor(rows, a.size(), [&](int64_t begin, int64_t end) {
        OfA::convert(gemm.set, a.data(), {begin, end}, depth,
                     copy.data() + (begin * words * kWordBytes));
      });
    return copy;
  }

  Result<Buffer> panelsOfB(const Call &call, Product product, int64_t depth) const {
    const Tensor &b = call.input(1);
    int64_t width = gemm.panelWidth(), words = product.bDepth.count();
    int64_t panelBytes = Packing::panelStride(words, width, kWordBytes) * kWordBytes;
    auto pack = [&](std::byte *panels) {
      call.parallelFor(divideUp(product.columns, width), b.size(), [&](int64_t begin, int64_t end) {
        std::vector<std::byte> strip(transposeB ? width * words * kWordBytes : 0);
        for (int64_t panel = begin; panel < end; ++panel) {
          Range columns{panel * width, std::min((panel + 1) * width, product.columns)};
          std::byte *to = panels + (panel * panelBytes);
          if (!transposeB) {
            OfB::interleave(gemm.set, b.data(), depth, product.columns, columns, to, width);
            continue;
          }
          OfB::convert(gemm.set, b.data(), columns, depth, strip.data());
          Product own = product;
          own.b = strip.data();
          gemm.packRows(own, 0, words, {0, columns.size()}, to, width, 0);
        }
      });
    };
    return weights.panels(call, gemm.packedBytes(product), pack);
  }

  const Gemm gemm;
  const SteadyWeights weights;
  const bool transposeA, transposeB;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::WideningMatmul &attributes) {
  using tiles::Word;
  auto make = [&]<typename... Widenings>(Word word, Widenings...) {
    return KernelPointer(
        std::make_shared<WideningMatmulKernel<Widenings...>>(setup, attributes, word));
  };
  if (setup.instruction.outputs[0].type.element == ElementType::I32)
    return withWideningOfBytes(setup.target.instructionSet, make);
  if (!attributes.takesBfloats)
    return make(Word::Plain, Widening<_Float16, float>());
  return tiles::multiplies(setup.target.instructionSet, Word::BFloats)
             ? make(Word::BFloats, Widening<uint16_t, uint16_t>())
             : make(Word::Plain, Widening<uint16_t, uint32_t>());
}

} // namespace dtf
