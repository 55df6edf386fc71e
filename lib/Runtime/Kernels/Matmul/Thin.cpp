// Many rows times a B of one vector's width and a short depth. A general tile would take as long to
// find its rows as to multiply them, so this loop runs down the rows itself.

#include "Gemm.h"

#include <algorithm>

namespace dtf {

/// Each product loads an element of A, so with fewer rows the loads of B would tell. These sums
/// and their operands fit in 16 registers.
static constexpr int kThinRows = 10;
static constexpr int64_t kThinDepth = 256;

template <typename V>
DTF_INLINE static inline void sumRows(V (&sums)[kThinRows], const float *a, int64_t stride,
                                      const float *b, int64_t depth) {
#pragma unroll 2
  for (int64_t k = 0; k < depth; ++k) {
    V right = simd::load<V>(b + (k * (sizeof(V) / sizeof(float))));
#pragma unroll
    for (int i = 0; i < kThinRows; ++i)
      sums[i] += a[(i * stride) + k] * right;
  }
}

bool Gemm::isThin(const Product &product, Range rows, Range columns, Range depth) const {
  return type == ElementType::F32 && word == tiles::Word::Plain && columns.size() <= lanes &&
         rows.size() >= 2 * int64_t{kThinRows} && depth.size() > 0 && depth.size() <= kThinDepth &&
         product.aRows.isLine() && product.aDepth.isRun() && product.cRows.isLine() &&
         !product.accumulates;
}

void Gemm::multiplyThin(const Product &product, Range rows, Range columns, Range depth) const {
  const float *a = reinterpret_cast<const float *>(product.a) + depth.begin;
  float *c = reinterpret_cast<float *>(product.c) + columns.begin;
  simd::run(set, [&]<int bytes>() DTF_INLINE {
    constexpr int64_t width = bytes / sizeof(float);
    using V = simd::Vector<float, width>;
    alignas(bytes) float b[kThinDepth * width];
    packRows(product, depth.begin, depth.size(), columns, reinterpret_cast<std::byte *>(b), width,
             0);
    const Epilogue epilogue = product.epilogue;
    const int64_t aStride = product.aRows.strides[2], cStride = product.cRows.strides[2];
    for (int64_t row = rows.begin; row < rows.end; row += kThinRows) {
      // The last group overlaps the one before, and stores only its new rows.
      int64_t first = std::min(row, rows.end - kThinRows);
      V sums[kThinRows] = {};
      sumRows(sums, a + (first * aStride), aStride, b, depth.size());
      float *target = c + (first * cStride);
      if (columns.size() == width && first == row) {
#pragma unroll
        for (const V &sum : sums) {
          simd::store(target, epilogue.apply<float>(sum, columns.begin, target));
          target += cStride;
        }
        continue;
      }
      alignas(bytes) float spilt[kThinRows][width];
#pragma unroll
      for (int i = 0; i < kThinRows; ++i)
        simd::store(spilt[i], sums[i]);
      simd::forEachVector<float, bytes>(0, columns.size(), [&]<typename W>(int64_t at) DTF_INLINE {
#pragma nounroll
        for (int64_t i = row - first; i < kThinRows; ++i) {
          float *to = target + (i * cStride) + at;
          simd::store(to,
                      epilogue.apply<float>(simd::load<W>(&spilt[i][at]), columns.begin + at, to));
        }
      });
    }
  });
}

} // namespace dtf
