// A few rows times a B that runs along the depth. Transposing it for the tiles would take longer
// than the product, so each element is a dot product instead.

#include "../Elements.h"
#include "../Simd.h"
#include "Prefetch.h"

namespace dtf {

/// With these, the sums and the operands just fill 16 registers.
static constexpr int kRows = 3, kColumns = 4;
static constexpr int64_t kColumnsAhead = 32;

template <typename T>
using Totals = simd::Vector<T, kColumns>;

/// The sum of the lanes of each.
template <typename T, int lanes>
DTF_INLINE static inline Totals<T> totalsOf(const simd::Vector<T, lanes> (&sums)[kColumns]) {
  if constexpr (lanes > kColumns) {
    simd::Vector<T, lanes / 2> halves[kColumns];
#pragma unroll
    for (int i = 0; i < kColumns; ++i)
      halves[i] = sums[i].lo + sums[i].hi;
    return totalsOf<T, lanes / 2>(halves);
  } else {
    auto pairs = [](Totals<T> x, Totals<T> y) DTF_INLINE {
      return __builtin_shufflevector(x, y, 0, 2, 4, 6) + __builtin_shufflevector(x, y, 1, 3, 5, 7);
    };
    return pairs(pairs(sums[0], sums[1]), pairs(sums[2], sums[3]));
  }
}

template <typename T, int lanes, int rows>
DTF_INLINE static inline void multiplyTile(const Product &product, int64_t row, Range columns,
                                           const T *const (&b)[kColumns], Range depth) {
  using Wide = simd::Vector<T, lanes>;
  const T *a[rows];
#pragma unroll
  for (int i = 0; i < rows; ++i)
    a[i] = reinterpret_cast<const T *>(product.a) + product.aRows.at(row + i);

  Wide sums[rows][kColumns] = {};
  auto addAt = [&](int64_t k, auto keep) DTF_INLINE {
    Wide left[rows];
#pragma unroll
    for (int i = 0; i < rows; ++i)
      left[i] = keep(simd::load<Wide>(a[i] + k));
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      Wide right = keep(simd::load<Wide>(b[j] + k));
#pragma unroll
      for (int i = 0; i < rows; ++i)
        sums[i][j] += left[i] * right;
    }
  };
  int64_t k = depth.begin;
  for (; k + lanes <= depth.end; k += lanes)
    addAt(k, [](Wide x) DTF_INLINE { return x; });
  if (k < depth.end) {
    // The last vector overlaps the one before.
    auto isNew = simd::iota<Wide>() >= static_cast<T>(lanes - (depth.end - k));
    addAt(depth.end - lanes, [&](Wide x) DTF_INLINE { return isNew ? x : Wide(); });
  }

#pragma unroll
  for (int i = 0; i < rows; ++i) {
    Totals<T> totals = totalsOf<T, lanes>(sums[i]);
    T *c = reinterpret_cast<T *>(product.c) + product.cRows.at(row + i);
    if (columns.size() == kColumns && !product.epilogue.bias)
      simd::store(c + columns.begin, totals);
    else
      for (int64_t column = columns.begin; column < columns.end; ++column)
        c[column] =
            product.epilogue.apply<T, T>(totals[column - columns.begin], column, c + column);
  }
}

void Gemm::multiplyByDots(const Product &product, Range rows, Range columns, Range depth) const {
  // The CPU's own prefetcher loses track of such short columns as the keys of a decoder's cache.
  bool isShort = depth.size() * elementBytes <= 8 * kCacheLine;
  visitFloat(type, [&]<typename T>(T) {
    simd::run(set, [&]<int bytes>() DTF_INLINE {
      constexpr int lanes = std::max<int>(bytes / sizeof(T), kColumns);
      for (int64_t first = columns.begin; first < columns.end; first += kColumns) {
        Range some{first, std::min(first + kColumns, columns.end)};
        const T *b[kColumns];
        for (int i = 0; i < kColumns; ++i)
          b[i] = reinterpret_cast<const T *>(product.b) +
                 (std::min(first + i, columns.end - 1) * product.bColumnStride);
        if (isShort && first + kColumnsAhead < columns.end)
          for (const T *column : b)
            for (int64_t k = depth.begin; k < depth.end; k += kCacheLine / sizeof(T))
              __builtin_prefetch(column + (kColumnsAhead * product.bColumnStride) + k);
        int64_t row = rows.begin;
        // AVX-512 has twice the registers.
        if constexpr (bytes == 64)
          for (; rows.end - row >= 5 && rows.end - row != 6; row += 5)
            multiplyTile<T, lanes, 5>(product, row, some, b, depth);
        // One row alone would wait for its sums, so four go as two pairs.
        for (; rows.end - row >= kRows && rows.end - row != 4; row += kRows)
          multiplyTile<T, lanes, kRows>(product, row, some, b, depth);
        for (; rows.end - row >= 2; row += 2)
          multiplyTile<T, lanes, 2>(product, row, some, b, depth);
        if (row < rows.end)
          multiplyTile<T, lanes, 1>(product, row, some, b, depth);
      }
    });
  });
}

} // namespace dtf
