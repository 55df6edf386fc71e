// What the kernels of attention and of its gradient share: their operands, and rows of scores.

#ifndef DTF_RUNTIME_KERNELS_TRANSFORMER_SCORES_H
#define DTF_RUNTIME_KERNELS_TRANSFORMER_SCORES_H

#include "../Kernels.h"
#include "../Matmul/Products.h"
#include "AttentionShapes.h"

#include <cfloat>
#include <numbers>

namespace dtf::attending {

struct Heads : Layout {
  Heads(const Tensor &tensor, const Shape &axes)
      : Layout(tensor, axes), data(tensor.values<float>().data()) {}

  float *at(int64_t batch, int64_t head, int64_t position = 0) const {
    return data + (batch * strides[0]) + (head * strides[1]) + (position * strides[2]);
  }

  float *data;
};

/// For x up to 0. It gives 0 for minus infinity, and keeps a NaN.
template <typename V>
DTF_INLINE inline V expOfNegative(V x) {
  using Bits = simd::Vector<uint32_t, sizeof(V) / sizeof(float)>;
  // Adding this leaves the nearest integer in the lowest bits.
  constexpr float rounder = 0x1.8p23F;
  V shifted = (x * std::numbers::log2e_v<float>)+rounder;
  V turns = shifted - rounder;
  V r = (x - (turns * 0.693359375F)) + (turns * 2.12194440e-4F);
  V series = 1.0F / 5040;
  for (float coefficient : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = (series * r) + coefficient;
  V power = __builtin_bit_cast(V, (__builtin_bit_cast(Bits, shifted) + 127U) << 23U);
  return x < -87.0F ? V(0) : series * power;
}

template <typename V>
DTF_INLINE inline float largestOfLanes(V vector) {
  if constexpr (sizeof(V) == 2 * sizeof(float))
    return std::max<float>(vector[0], vector[1]);
  else
    return largestOfLanes(vector.lo > vector.hi ? vector.lo : vector.hi);
}

/// Scales `count` scores, adds any bias, and returns the largest. The row has room for whole
/// vectors.
template <int bytes>
DTF_INLINE inline float adjustScores(float *row, int64_t count, float scale, const float *bias,
                                     int64_t biasStride) {
  constexpr int lanes = bytes / sizeof(float);
  using V = simd::Vector<float, lanes>;
  float common = bias && biasStride == 0 ? *bias : 0;
  int64_t whole = count / lanes * lanes;
  V largest = -HUGE_VALF;
  auto adjust = [&]<typename W>(int64_t i) DTF_INLINE {
    return (simd::load<W>(row + i) * scale) +
           (biasStride == 0 ? W(common) : simd::load<W>(bias + i));
  };
  auto keep = [&](int64_t i, V scores) DTF_INLINE {
    simd::store(row + i, scores);
    largest = scores > largest ? scores : largest;
  };
  for (int64_t i = 0; i < whole; i += lanes)
    keep(i, adjust.template operator()<V>(i));
  if (whole < count) {
    V last = (simd::load<V>(row + whole) * scale) + common;
    if (biasStride != 0) {
      simd::forEachVector<float, bytes>(whole, count, [&]<typename W>(int64_t i) DTF_INLINE {
        simd::store(row + i, adjust.template operator()<W>(i));
      });
      last = simd::load<V>(row + whole);
    }
    keep(whole, simd::iota<V>() < static_cast<float>(count - whole) ? last : V(-HUGE_VALF));
  }
  // Where all are masked, their weights are then 0.
  return std::max(largestOfLanes(largest), -FLT_MAX);
}

/// Turns adjusted scores into weights that are yet to be divided by their sum, which it returns.
template <int bytes>
DTF_INLINE inline float exponentiate(float *row, int64_t count, float largest) {
  using V = simd::Vector<float, bytes / sizeof(float)>;
  V sum = 0;
  for (int64_t i = 0; i < count; i += bytes / sizeof(float)) {
    V weights = expOfNegative(simd::load<V>(row + i) - largest);
    simd::store(row + i, weights);
    sum += weights;
  }
  return simd::sumOfLanes(sum);
}

/// So many scores go through the softmax together, and stay in the first cache meanwhile.
constexpr int64_t kFirstCacheScores = 4096;

/// From one row of scores to the next: an odd number of cache lines, which spreads them over sets.
inline int64_t pitchOfScores(int64_t keys) {
  constexpr int64_t perLine = 16;
  return (divideUp(keys, perLine) | 1) * perLine;
}

inline std::byte *bytesOf(float *data) { return reinterpret_cast<std::byte *>(data); }

/// All rows of a product, but only its first columns, summed over the start of its depth.
inline Status multiplyFirst(const Gemm &gemm, const Product &product, int64_t columns,
                            int64_t depth) {
  for (int64_t first = 0, most = gemm.maxColumns(product); first < columns; first += most)
    DTF_TRY(gemm.multiply(product, {0, product.aRows.count()},
                          {first, std::min(first + most, columns)}, {0, depth}));
  return {};
}

} // namespace dtf::attending

#endif // DTF_RUNTIME_KERNELS_TRANSFORMER_SCORES_H
