// Products of 4-bit weights with rows that are rounded to bytes. A *unit* is 32 numbers along the
// depth: 16 bytes of weights, whose sum with a row is exact in integers and is then scaled.

#include "RoundedProduct.h"

#include <immintrin.h>

#include <bit>

namespace dtf {
namespace {

constexpr int64_t kUnit = 32, kUnitBytes = 16, kUnitLanes = 4;

template <int bytes>
using IntegerLanes = simd::Vector<int32_t, bytes / 4>;
template <int bytes>
using FloatLanes = simd::Vector<float, bytes / 4>;

// Each of these three adds to a sum the products of unsigned weights with signed bytes, and at last
// gives the total for each 4 bytes. Vectors go by reference, since the callers get their
// instruction set only when they are inlined.

struct VnniDots {
  static constexpr int kBytes = 64, kTileRows = 6;

  template <typename V>
  [[gnu::target("arch=x86-64-v4,avx512vnni")]] static void add(V &sum, const V &weights,
                                                               const V &row) {
    if constexpr (sizeof(V) == 64)
      sum = V(_mm512_dpbusd_epi32(__m512i(sum), __m512i(weights), __m512i(row)));
    else if constexpr (sizeof(V) == 32)
      sum = V(_mm256_dpbusd_epi32(__m256i(sum), __m256i(weights), __m256i(row)));
    else
      sum = V(_mm_dpbusd_epi32(__m128i(sum), __m128i(weights), __m128i(row)));
  }
  template <typename V>
  DTF_INLINE static void begin(V &sum, const V &offset) {
    sum = offset;
  }
  template <typename V>
  DTF_INLINE static void end(V &, const V &) {}
};

struct Avx2VnniDots : VnniDots {
  static constexpr int kBytes = 32, kTileRows = 3;

  template <typename V>
  [[gnu::target("arch=x86-64-v3,avxvnni")]] static void add(V &sum, const V &weights,
                                                            const V &row) {
    if constexpr (sizeof(V) == 32)
      sum = V(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(weights), __m256i(row)));
    else
      sum = V(_mm_dpbusd_avx_epi32(__m128i(sum), __m128i(weights), __m128i(row)));
  }
};

/// Its sums have 16 bits until the end. Those of one unit stay below 16 * 15 * 127.
struct Avx2Dots {
  static constexpr int kBytes = 32, kTileRows = 3;

  template <typename V>
  [[gnu::target("arch=x86-64-v3")]] static void add(V &sum, const V &weights, const V &row) {
    if constexpr (sizeof(V) == 32)
      sum = V(_mm256_add_epi16(__m256i(sum), _mm256_maddubs_epi16(__m256i(weights), __m256i(row))));
    else
      sum = V(_mm_add_epi16(__m128i(sum), _mm_maddubs_epi16(__m128i(weights), __m128i(row))));
  }
  template <typename V>
  DTF_INLINE static void begin(V &sum, const V &) {
    sum = 0;
  }
  template <typename V>
  [[gnu::target("arch=x86-64-v3")]] static void end(V &sum, const V &offset) {
    if constexpr (sizeof(V) == 32)
      sum = V(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1))) + offset;
    else
      sum = V(_mm_madd_epi16(__m128i(sum), _mm_set1_epi16(1))) + offset;
  }
};

/// The rounded rows. A byte of weights holds an even and an odd one, so those are kept apart. Each
/// array has `kUnitLanes` elements for each unit.
struct RoundedRows {
  int32_t *evens, *odds;
  /// What the weights' zero takes from the unit's sum, in its first lane.
  int32_t *offsets;
  float *scales;

  DTF_INLINE void round(const float *numbers, int64_t unit) const {
    using Half = simd::Vector<float, kUnit / 2>;
    using Whole = simd::Vector<int32_t, kUnit / 2>;
    auto all = simd::load<simd::Vector<float, kUnit>>(numbers + (unit * kUnit));
    Half even = all.even, odd = all.odd;
    // As integers, a NaN is the largest of all. With it or an infinity, the result is NaN.
    auto magnitudes = [](Half half)
                          DTF_INLINE { return __builtin_bit_cast(Whole, half) & INT32_MAX; };
    float scale = std::bit_cast<float>(__builtin_reduce_max(
                      __builtin_elementwise_max(magnitudes(even), magnitudes(odd)))) *
                  (1.0F / 127);
    auto rounded = [&](Half half) DTF_INLINE {
      return scale > 0 && scale < HUGE_VALF
                 ? __builtin_convertvector(__builtin_elementwise_roundeven(half * (1 / scale)),
                                           Whole)
                 : Whole(0);
    };
    Whole first = rounded(even), second = rounded(odd);
    int64_t at = unit * kUnitLanes;
    simd::store(evens + at, __builtin_convertvector(first, simd::Vector<int8_t, kUnitBytes>));
    simd::store(odds + at, __builtin_convertvector(second, simd::Vector<int8_t, kUnitBytes>));
    simd::store(offsets + at,
                IntegerLanes<kUnitBytes>{-8 * simd::sumOfLanes(first + second), 0, 0, 0});
    simd::store(scales + at, FloatLanes<kUnitBytes>(scale));
  }
};

struct RoundedProduct {
  RoundedRows rows;
  const uint8_t *weights;
  const float *scales;
  float *result;
  int64_t numRows, columns, units;
  /// A block of weights has 2 to this power units.
  int shift;
};

constexpr int32_t kLowNibbles = 0x0f0f0f0f;

/// For a few rows. It reads the weights where they are, several units of a column in a vector.
template <typename Dots>
struct InPlace {
  static constexpr int kWidth = 4;

  /// For each lane, the scale of its unit, where `shift` is the product's, but at most 2.
  template <int bytes, int shift>
  DTF_INLINE static FloatLanes<bytes> spread(const float *scales) {
    constexpr int count = (bytes / kUnitBytes) >> shift;
    if constexpr (count <= 1) {
      return *scales;
    } else {
      auto own = simd::load<simd::Vector<float, count>>(scales);
      return [&]<int... lane>(std::integer_sequence<int, lane...>) DTF_INLINE {
        return FloatLanes<bytes>(
            __builtin_shufflevector(own, own, (lane / kUnitLanes >> shift)...));
      }(std::make_integer_sequence<int, bytes / 4>());
    }
  }

  /// Adds the units from `unit` on to the sums, with ever narrower vectors, and stores the totals.
  template <int bytes, int shift, size_t width>
  DTF_INLINE static void finish(const RoundedProduct &product, int64_t row, int64_t column,
                                int64_t unit, std::array<FloatLanes<bytes>, width> sums) {
    using Integers = IntegerLanes<bytes>;
    // Columns are a few hundred bytes each, which is too short for the CPU's own prefetcher.
    constexpr int64_t unitsAhead = 256, step = bytes / kUnitBytes;
    for (; unit + step <= product.units; unit += step) {
      int64_t at = ((row * product.units) + unit) * kUnitLanes;
      auto evens = simd::load<Integers>(product.rows.evens + at),
           odds = simd::load<Integers>(product.rows.odds + at),
           offsets = simd::load<Integers>(product.rows.offsets + at);
      auto scales = simd::load<FloatLanes<bytes>>(product.rows.scales + at);
      int64_t ahead = (column * product.units) + (unit * width) + unitsAhead;
      __builtin_prefetch(product.scales + (ahead >> product.shift));
#pragma unroll
      for (size_t i = 0; i < width; ++i) {
        __builtin_prefetch(product.weights + ((ahead + (i * step)) * kUnitBytes));
        int64_t own = ((column + i) * product.units) + unit;
        auto both = simd::load<Integers>(product.weights + (own * kUnitBytes));
        Integers sum;
        Dots::begin(sum, offsets);
        Dots::add(sum, both & kLowNibbles, evens);
        Dots::add(sum, (both >> 4) & kLowNibbles, odds);
        Dots::end(sum, offsets);
        sums[i] += __builtin_convertvector(sum, FloatLanes<bytes>) *
                   (scales * spread<bytes, shift>(product.scales + (own >> product.shift)));
      }
    }
    if constexpr (bytes > kUnitBytes) {
      std::array<FloatLanes<bytes / 2>, width> halves;
      for (size_t i = 0; i < width; ++i)
        halves[i] = sums[i].lo + sums[i].hi;
      finish<bytes / 2, shift>(product, row, column, unit, halves);
    } else {
      for (size_t i = 0; i < width; ++i)
        product.result[(row * product.columns) + column + i] = simd::sumOfLanes(sums[i]);
    }
  }

  template <size_t width, int shift>
  DTF_INLINE static int64_t multiply(const RoundedProduct &product, int64_t column, int64_t end) {
    for (; column + int64_t{width} <= end; column += width)
      for (int64_t row = 0; row < product.numRows; ++row)
        finish<Dots::kBytes, shift, width>(product, row, column, 0, {});
    return column;
  }

  template <int shift = 0>
  DTF_INLINE static void run(const RoundedProduct &product, Range columns) {
    if constexpr (shift < 2)
      if (product.shift > shift)
        return run<shift + 1>(product, columns);
    multiply<1, shift>(product, multiply<kWidth, shift>(product, columns.begin, columns.end),
                       columns.end);
  }
};

/// For more rows. Each lane has a column of its own, from a transposed copy of a few columns.
template <typename Dots>
struct InTiles {
  using Integers = IntegerLanes<Dots::kBytes>;
  using Floats = FloatLanes<Dots::kBytes>;
  static constexpr int64_t kVectors = 2, kLanes = Dots::kBytes / 4, kWidth = kVectors * kLanes;

  static constexpr int64_t kFetchingTiles = 4;

  struct Panel {
    const int32_t *weights;
    const float *scales;
    Range columns;
  };

  template <int height>
  DTF_INLINE static void multiplyTile(const RoundedProduct &product, const Panel &panel,
                                      int64_t row) {
    Floats totals[height][kVectors] = {};
    int64_t pitch = product.units * kUnitLanes;
    auto forEachSum = [](const auto &body) DTF_INLINE {
#pragma unroll
      for (int i = 0; i < height; ++i)
#pragma unroll
        for (int j = 0; j < kVectors; ++j)
          body(i, j);
    };
    for (int64_t unit = 0; unit < product.units; ++unit) {
      auto at = [&](int i) DTF_INLINE { return ((row + i) * pitch) + (unit * kUnitLanes); };
      // The first few tiles have the next panel fetched.
      if (int64_t tile = row / Dots::kTileRows; tile < kFetchingTiles) {
        int64_t first = (panel.columns.end * product.units) +
                        (((tile * product.units) + unit) * kWidth / kFetchingTiles);
        __builtin_prefetch(product.scales + (first >> product.shift), 0, 2);
        for (int64_t i = 0; i < kWidth / kFetchingTiles; i += 4)
          __builtin_prefetch(product.weights + ((first + i) * kUnitBytes), 0, 2);
      }
      Integers sums[height][kVectors];
      forEachSum([&](int i, int j) DTF_INLINE {
        Dots::begin(sums[i][j], Integers(product.rows.offsets[at(i)]));
      });
#pragma nounroll
      for (int64_t word = 0; word < kUnitLanes; ++word) {
        const int32_t *both = panel.weights + (((unit * kUnitLanes) + word) * kWidth);
        for (auto [half, bits] :
             {std::pair(product.rows.evens, 0), std::pair(product.rows.odds, 4)})
          forEachSum([&](int i, int j) DTF_INLINE {
            Dots::add(sums[i][j], (simd::load<Integers>(both + (j * kLanes)) >> bits) & kLowNibbles,
                      Integers(half[at(i) + word]));
          });
      }
      forEachSum([&](int i, int j) DTF_INLINE {
        Dots::end(sums[i][j], Integers(product.rows.offsets[at(i)]));
        totals[i][j] +=
            __builtin_convertvector(sums[i][j], Floats) *
            (simd::load<Floats>(panel.scales + ((unit >> product.shift) * kWidth) + (j * kLanes)) *
             product.rows.scales[at(i)]);
      });
    }
#pragma unroll
    for (int i = 0; i < height; ++i) {
      float *to = product.result + ((row + i) * product.columns) + panel.columns.begin;
      std::array<Floats, kVectors> own{totals[i][0], totals[i][1]};
      if (panel.columns.size() == kWidth)
        std::memcpy(to, own.data(), sizeof(own));
      else
        std::memcpy(to, own.data(), panel.columns.size() * sizeof(float));
    }
  }

  template <int height = Dots::kTileRows>
  DTF_INLINE static void multiply(const RoundedProduct &product, const Panel &panel,
                                  int64_t row = 0) {
    for (; row + height <= product.numRows; row += height)
      multiplyTile<height>(product, panel, row);
    if constexpr (height > 1)
      multiply<(height > 3 ? height - 2 : height - 1)>(product, panel, row);
  }

  /// `scratch` has room for a panel's weights, and then its scales.
  DTF_INLINE static void run(const RoundedProduct &product, const Gemm &gemm, Range columns,
                             std::byte *scratch) {
    int64_t words = product.units * kUnitLanes, blocks = product.units >> product.shift;
    std::byte *scales = scratch + (words * kWidth * 4);
    for (int64_t first = columns.begin; first < columns.end; first += kWidth) {
      Range own{first, std::min(first + kWidth, columns.end)};
      auto transpose = [&](const void *source, int64_t depth, std::byte *to) {
        gemm.packRows({.b = static_cast<const std::byte *>(source),
                       .bDepth = AccessPattern::line(depth, 1),
                       .bColumnStride = depth},
                      0, depth, own, to, kWidth, 0);
      };
      transpose(product.weights, words, scratch);
      transpose(product.scales, blocks, scales);
      multiply(product, {reinterpret_cast<const int32_t *>(scratch),
                         reinterpret_cast<const float *>(scales), own});
    }
  }
};

/// Calls `body` with the dot products that the set has, compiled for those.
template <typename Body>
void withDots(InstructionSet set, const Body &body) {
  if (canRun(set, InstructionSet::Avx512Vnni))
    simd::runAvx512Vnni([&]<int>() DTF_INLINE { body(VnniDots()); });
  else if (canRun(set, InstructionSet::Avx2Vnni))
    simd::runAvx2Vnni([&]<int>() DTF_INLINE { body(Avx2VnniDots()); });
  else
    simd::runAvx2([&]<int>() DTF_INLINE { body(Avx2Dots()); });
}

} // namespace

bool canMultiplyRounded(InstructionSet set, int64_t blockBytes) {
  return canRun(set, InstructionSet::Avx2) && blockBytes >= kUnitBytes &&
         std::has_single_bit(static_cast<uint64_t>(blockBytes));
}

Status multiplyRounded(const Call &call, const Gemm &gemm, int64_t threads) {
  constexpr int64_t fewRows = 2, widestPanel = InTiles<VnniDots>::kWidth;
  const Tensor &input = call.input(0), &weights = call.input(1);
  int64_t count = input.size() / kUnit, units = input.shape().back() / kUnit,
          columns = weights.shape()[0];
  DTF_ASSIGN(Tensor rounded, Tensor::allocate(ElementType::I32, {4, count * kUnitLanes}));
  auto array = [&](int64_t index) {
    return rounded.values<int32_t>().data() + (index * count * kUnitLanes);
  };
  RoundedProduct product{{array(0), array(1), array(2), reinterpret_cast<float *>(array(3))},
                         weights.values<uint8_t>().data(),
                         call.input(2).values<float>().data(),
                         call.output(0).values<float>().data(),
                         count / units,
                         columns,
                         units,
                         std::countr_zero(static_cast<uint64_t>(weights.shape()[2] / kUnitBytes))};
  call.parallelFor(count, 2 * input.size(), [&](int64_t begin, int64_t end) {
    withDots(gemm.set, [&](auto) DTF_INLINE {
      for (int64_t unit = begin; unit < end; ++unit)
        product.rows.round(input.values<float>().data(), unit);
    });
  });
  int64_t width = divideUp(columns, widestPanel * (threads > 1 ? 4 * threads : 1)) * widestPanel;
  return forEachPart(call, divideUp(columns, width), threads > 1, [&](int64_t part) -> Status {
    Range own{part * width, std::min((part + 1) * width, columns)};
    if (product.numRows <= fewRows) {
      withDots(gemm.set, [&]<typename Dots>(Dots) DTF_INLINE { InPlace<Dots>::run(product, own); });
      return {};
    }
    DTF_ASSIGN(Tensor scratch,
               Tensor::allocate(ElementType::I32, {units * (kUnitLanes + 1), widestPanel}));
    withDots(gemm.set, [&]<typename Dots>(Dots)
                           DTF_INLINE { InTiles<Dots>::run(product, gemm, own, scratch.data()); });
    return {};
  });
}

} // namespace dtf
