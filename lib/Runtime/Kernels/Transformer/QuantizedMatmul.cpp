// Products with weights of 4 or 8 bits. A few rows meet the weights in registers, so that the time
// is that of reading them. For more rows, some columns at a time become floats in the cache.
//
// A vector of bytes with two weights each gives one vector of the even weights and one of the odd.
// The rows are put into that order, so that the weights need no shuffle.

#include "../Kernels.h"
#include "RoundedProduct.h"

#include "dtf/Support/Shortcuts.h"

#include <numeric>

namespace dtf {
namespace {

struct QuantizedProduct {
  /// In the order of the weights.
  const float *rows;
  const uint8_t *weights, *zeros;
  const float *scales;
  float *result;
  int64_t numRows, columns, depth, blocks, blockBytes;
};

/// Reads weights of `bits` bits, `lanes` bytes at a time.
template <int bits, int lanes>
struct BlockReader {
  using Floats = simd::Vector<float, lanes>;
  using Integers = simd::Vector<int32_t, lanes>;
  static constexpr int kPerByte = 8 / bits;

  DTF_INLINE static int32_t zeroOf(const QuantizedProduct &product, int64_t column, int64_t block) {
    if (!product.zeros)
      return 1 << (bits - 1);
    uint8_t byte =
        product.zeros[(column * divideUp(product.blocks, kPerByte)) + (block / kPerByte)];
    return (byte >> (block % kPerByte * bits)) & ((1 << bits) - 1);
  }

  /// Calls `take(i, k, weights)` for the vectors of `count` columns from `first` on, along the
  /// depth.
  template <int count, typename Take>
  DTF_INLINE static void read(const QuantizedProduct &product, int64_t first, const Take &take) {
    // Columns are a few hundred bytes each, which is too short for the CPU's own prefetcher.
    constexpr int64_t bytesAhead = 4096;
    int64_t columnBytes = product.blocks * product.blockBytes;
    const uint8_t *start = product.weights + (first * columnBytes);
    const float *scales = product.scales + (first * product.blocks);
    for (int64_t block = 0, at = 0; block < product.blocks; ++block) {
      __builtin_prefetch(scales + (block * count) + (bytesAhead / 16));
      for (int64_t end = at + product.blockBytes; at < end; at += lanes) {
        __builtin_prefetch(start + (at * count) + bytesAhead);
#pragma unroll
        for (int i = 0; i < count; ++i) {
          float scale = scales[(i * product.blocks) + block];
          int32_t zero = zeroOf(product, first + i, block);
          Integers bytes = __builtin_convertvector(
              simd::load<simd::Vector<uint8_t, lanes>>(start + (i * columnBytes) + at), Integers);
#pragma unroll
          for (int part = 0; part < kPerByte; ++part) {
            Integers own = part + 1 == kPerByte ? bytes >> (part * bits) : bytes & 15;
            take(i, (at * kPerByte) + (int64_t{part} * lanes),
                 __builtin_convertvector(own - zero, Floats) * scale);
          }
        }
      }
    }
  }

  template <int height, int width>
  DTF_INLINE static void multiplyTile(const QuantizedProduct &product, int64_t row,
                                      int64_t column) {
    Floats sums[height][width] = {};
    const float *rows = product.rows + (row * product.depth);
    read<width>(product, column, [&](int j, int64_t k, Floats weights) DTF_INLINE {
#pragma unroll
      for (int i = 0; i < height; ++i)
        sums[i][j] += weights * simd::load<Floats>(rows + (i * product.depth) + k);
    });
#pragma unroll
    for (int i = 0; i < height; ++i)
#pragma unroll
      for (int j = 0; j < width; ++j)
        product.result[((row + i) * product.columns) + column + j] = simd::sumOfLanes(sums[i][j]);
  }

  DTF_INLINE static void multiply(const QuantizedProduct &product, Range columns) {
    constexpr int width = 4;
    int64_t column = columns.begin;
    for (; column + width <= columns.end; column += width) {
      int64_t row = 0;
      for (; row + 2 <= product.numRows; row += 2)
        multiplyTile<2, width>(product, row, column);
      if (row < product.numRows)
        multiplyTile<1, width>(product, row, column);
    }
    for (; column < columns.end; ++column)
      for (int64_t row = 0; row < product.numRows; ++row)
        multiplyTile<1, 1>(product, row, column);
  }

  DTF_INLINE static void dequantize(const QuantizedProduct &product, Range columns, float *to) {
    for (int64_t column = columns.begin; column < columns.end; ++column, to += product.depth)
      read<1>(product, column,
              [&](int, int64_t k, Floats weights) DTF_INLINE { simd::store(to + k, weights); });
  }
};

class QuantizedMatmulKernel : public Kernel {
public:
  QuantizedMatmulKernel(InstructionSet set, const instr::QuantizedMatmul &attributes)
      : gemm(ElementType::F32, set), bits(attributes.bits), mayRound(attributes.rounding) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  bool isArithmetic() const override { return true; }

  int64_t cost(const Call &call) const override {
    const Tensor &weights = call.input(1);
    return costOfProducts(static_cast<double>(call.input(0).size()) *
                          static_cast<double>(weights.shape()[0])) +
           (weights.size() * 8 / bits);
  }

private:
  /// Up to so many rows, unpacking the weights again for each pair is faster than storing them.
  static constexpr int64_t kFewRows = 8;

  /// The bytes that are read at a time: a vector's lanes, unless a block is shorter.
  int lanesFor(int64_t blockBytes) const {
    return static_cast<int>(std::gcd(blockBytes, vectorBytesOf(gemm.set) / sizeof(float)));
  }

  /// Calls `body` with the `BlockReader` that fits.
  template <typename Body>
  void withReader(int64_t blockBytes, const Body &body) const {
    int wanted = lanesFor(blockBytes);
    simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
      auto tryLanes = [&]<int lanes>() DTF_INLINE {
        if constexpr (lanes * sizeof(float) <= bytes)
          if (lanes == wanted)
            bits == 4 ? body(BlockReader<4, lanes>()) : body(BlockReader<8, lanes>());
      };
      tryLanes.template operator()<4>();
      tryLanes.template operator()<8>();
      tryLanes.template operator()<16>();
    });
  }

  Result<Tensor> inOrderOfWeights(const Tensor &rows, int64_t lanes) const {
    if (bits == 8)
      return rows;
    DTF_ASSIGN(Tensor ordered, Tensor::allocate(rows.type(), rows.shape()));
    std::span<const float> from = rows.values<float>();
    std::span<float> to = ordered.values<float>();
    for (int64_t first = 0; first < std::ssize(from); first += 2 * lanes) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        to[first + lane] = from[first + (2 * lane)];
        to[first + lanes + lane] = from[first + (2 * lane) + 1];
      }
    }
    return ordered;
  }

  Status multiplyByTiles(const QuantizedProduct &product, Range columns) const {
    DTF_ASSIGN(Tensor floats, Tensor::allocate(ElementType::F32, {columns.size(), product.depth}));
    withReader(product.blockBytes, [&](auto reader) DTF_INLINE {
      reader.dequantize(product, columns, floats.values<float>().data());
    });
    AccessPattern depth = AccessPattern::line(product.depth, 1);
    return gemm.multiply({reinterpret_cast<const std::byte *>(product.rows),
                          AccessPattern::line(product.numRows, product.depth), depth, floats.data(),
                          depth, columns.size(), product.depth,
                          reinterpret_cast<std::byte *>(product.result + columns.begin),
                          AccessPattern::line(product.numRows, product.columns)},
                         {0, product.numRows}, {0, columns.size()}, {0, product.depth});
  }

  Status run(const Call &call) const {
    const Shape &sizes = call.input(1).shape();
    Shape shape = call.input(0).shape();
    int64_t depth = sizes[1] * sizes[2] * (8 / bits), columns = sizes[0];
    if (shape.back() != depth || !shortcuts::readsBlocksInPlace(bits, sizes[2]))
      return invalidArgument("cannot multiply ", formatShape(shape), " by weights of depth ",
                             depth);
    shape.back() = columns;
    DTF_TRY(call.allocateOutput(0, shape));
    if (call.output(0).size() == 0)
      return {};
    int64_t threads = threadsFor(call, cost(call));
    if (mayRound && bits == 4 && call.numInputs() == 3 && depth > 0 &&
        canMultiplyRounded(gemm.set, sizes[2]))
      return multiplyRounded(call, gemm, threads);
    DTF_ASSIGN(Tensor rows, inOrderOfWeights(call.input(0), lanesFor(sizes[2])));
    QuantizedProduct product{rows.values<float>().data(),
                             call.input(1).values<uint8_t>().data(),
                             call.numInputs() > 3 ? call.input(3).values<uint8_t>().data()
                                                  : nullptr,
                             call.input(2).values<float>().data(),
                             call.output(0).values<float>().data(),
                             sizeBefore(shape, shape.size() - 1),
                             columns,
                             depth,
                             sizes[1],
                             sizes[2]};
    bool isFew = product.numRows <= kFewRows;
    int64_t width = isFew ? divideUp(columns, 16 * threads) * 4 : gemm.panelWidth();
    return forEachPart(call, divideUp(columns, width), threads > 1, [&](int64_t part) {
      Range own{part * width, std::min((part + 1) * width, columns)};
      if (!isFew)
        return multiplyByTiles(product, own);
      withReader(product.blockBytes,
                 [&](auto reader) DTF_INLINE { reader.multiply(product, own); });
      return Status();
    });
  }

  const Gemm gemm;
  const int64_t bits;
  const bool mayRound;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::QuantizedMatmul &attributes) {
  return KernelPointer(
      std::make_shared<QuantizedMatmulKernel>(setup.target.instructionSet, attributes));
}

} // namespace dtf
