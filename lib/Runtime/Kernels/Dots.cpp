// A few rows times a B that runs along the depth. Transposing it for the tiles would take longer
// than the product, so each element is a dot product instead.

#include "Elements.h"
#include "Gemm.h"
#include "Simd.h"

#include <algorithm>

namespace dtf {

/// So many columns share each load of A.
static constexpr int kColumns = 4;

template <typename T, int bytes>
DTF_INLINE static inline void multiplyRow(const T *a, const std::array<const T *, kColumns> &b,
                                          Range depth, std::array<T, kColumns> &totals) {
  using Wide = simd::Vector<T, bytes / sizeof(T)>;
  constexpr int64_t lanes = bytes / sizeof(T);
  Wide sums[kColumns] = {};
  int64_t k = depth.begin;
  for (; k + lanes <= depth.end; k += lanes) {
#pragma unroll
    for (int i = 0; i < kColumns; ++i)
      sums[i] += simd::load<Wide>(a + k) * simd::load<Wide>(b[i] + k);
  }
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    totals[i] = 0;
    for (int lane = 0; lane < lanes; ++lane)
      totals[i] += sums[i][lane];
    for (int64_t rest = k; rest < depth.end; ++rest)
      totals[i] += a[rest] * b[i][rest];
  }
}

template <typename T>
static T finish(T sum, const Epilogue &epilogue, int64_t column) {
  if (!epilogue.bias)
    return sum;
  sum *= epilogue.scale ? reinterpret_cast<const T *>(epilogue.scale)[column] : 1;
  sum += reinterpret_cast<const T *>(epilogue.bias)[column];
  return std::min(std::max(sum, static_cast<T>(epilogue.low)), static_cast<T>(epilogue.high));
}

void multiplyByDots(ElementType type, const Product &product, Range rows, Range columns,
                    Range depth) {
  visitFloat(type, [&]<typename T>(T) {
    simd::run([&]<int bytes>() DTF_INLINE {
      for (int64_t first = columns.begin; first < columns.end; first += kColumns) {
        std::array<const T *, kColumns> b;
        for (int i = 0; i < kColumns; ++i)
          b[i] = reinterpret_cast<const T *>(product.b) +
                 (std::min(first + i, columns.end - 1) * product.bColumnStride);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          std::array<T, kColumns> totals;
          multiplyRow<T, bytes>(reinterpret_cast<const T *>(product.a) + product.aRows.at(row), b,
                                depth, totals);
          T *c = reinterpret_cast<T *>(product.c) + product.cRows.at(row);
          for (int64_t column = first; column < std::min(first + kColumns, columns.end); ++column)
            c[column] = finish(totals[column - first], product.epilogue, column);
        }
      }
    });
  });
}

} // namespace dtf
