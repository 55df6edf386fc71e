// Products of 16-bit floats and of bytes. Both operands become matrices of the 4-byte words that
// the CPU multiplies best, and from there on the product is like any other.

#include "../Kernels.h"
#include "../ShapeRules.h"
#include "PackedWeights.h"

namespace dtf {
namespace {

constexpr int64_t kWordBytes = 4;

/// An element of type `From` becomes a `To`, of which a word has one or more.
template <typename From, typename To>
struct Widening {
  static constexpr int64_t kPerWord = kWordBytes / sizeof(To);

  template <int lanes>
  DTF_INLINE static simd::Vector<To, lanes> read(const std::byte *elements, int64_t index) {
    auto wider = __builtin_convertvector(
        simd::load<simd::Vector<From, lanes>>(elements + (index * sizeof(From))),
        simd::Vector<To, lanes>);
    // The bits of a bf16 are the upper half of an f32's.
    if constexpr (std::is_same_v<To, uint32_t>)
      return wider << 16U;
    else
      return wider;
  }

  /// For a matrix whose depth is contiguous.
  static void convert(InstructionSet set, const std::byte *source, Range rows, int64_t depth,
                      std::byte *words) {
    int64_t pitch = divideUp(depth, kPerWord) * kPerWord;
    simd::run(set, [&]<int bytes>() DTF_INLINE {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        To *to = reinterpret_cast<To *>(words) + ((row - rows.begin) * pitch);
        simd::forEachVector<To, bytes>(0, depth, [&]<typename V>(int64_t k) DTF_INLINE {
          simd::store(to + k, read<sizeof(V) / sizeof(To)>(source, (row * depth) + k));
        });
        std::fill(to + depth, to + pitch, To());
      }
    });
  }

  /// For one whose rows of `stride` elements follow each other along the depth.
  static void interleave(InstructionSet set, const std::byte *source, int64_t depth, int64_t stride,
                         Range columns, std::byte *words, int64_t pitch) {
    simd::run(set, [&]<int bytes>() DTF_INLINE {
      for (int64_t k = 0; k < depth; k += kPerWord) {
        uint32_t *to = reinterpret_cast<uint32_t *>(words) + (k / kPerWord * pitch);
        simd::forEachVector<uint32_t, bytes>(
            0, columns.size(), [&]<typename V>(int64_t i) DTF_INLINE {
              constexpr int lanes = sizeof(V) / sizeof(uint32_t);
              constexpr uint32_t bits = 8 * sizeof(To);
              V word = 0;
              for (uint32_t part = 0; part < std::min(kPerWord, depth - k); ++part) {
                auto own = read<lanes>(source, ((k + part) * stride) + columns.begin + i);
                if constexpr (kPerWord == 1)
                  word = __builtin_bit_cast(V, own);
                else
                  word |= (__builtin_convertvector(own, V) & ((1U << bits) - 1)) << (part * bits);
              }
              simd::store(to + i, word);
            });
        std::fill(to + columns.size(), to + pitch, 0);
      }
    });
  }

  static constexpr bool kKeepsBits = std::is_same_v<From, To>;
};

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
    if (Buffer kept =
            weights.in(SteadyWeights::Form::Panels, call, gemm.packedBytes(product), pack))
      return kept;
    DTF_ASSIGN(Tensor panels, Tensor::allocate(ElementType::U8,
                                               {static_cast<int64_t>(gemm.packedBytes(product))}));
    pack(panels.data());
    return panels.buffer();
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
  auto has = [&](Word word) { return tiles::multiplies(setup.target.instructionSet, word); };
  if (setup.instruction.outputs[0].type.element == ElementType::I32)
    return has(Word::Bytes)
               ? make(Word::Bytes, Widening<uint8_t, uint8_t>())
               : make(Word::Shorts, Widening<uint8_t, int16_t>(), Widening<int8_t, int16_t>());
  if (!attributes.takesBfloats)
    return make(Word::Plain, Widening<_Float16, float>());
  return has(Word::BFloats) ? make(Word::BFloats, Widening<uint16_t, uint16_t>())
                            : make(Word::Plain, Widening<uint16_t, uint32_t>());
}

} // namespace dtf
