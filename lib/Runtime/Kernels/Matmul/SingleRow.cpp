// One row times packed weights, as in a decoder's token. Memory sets the pace, and a core reads two
// streams some 7% faster than one. So the two halves of each panel are read side by side.

#include "Gemm.h"

#include <algorithm>

namespace dtf {

template <typename V, int vectors>
DTF_INLINE static inline void sumPanel(V (&sums)[vectors], const float *a, const float *panel,
                                       int64_t depth) {
  constexpr int64_t lanes = sizeof(V) / sizeof(float);
  auto addRow = [&](V(&to)[vectors], int64_t k) DTF_INLINE {
#pragma unroll
    for (int i = 0; i < vectors; ++i)
      to[i] += a[k] * simd::load<V>(panel + (((k * vectors) + i) * lanes));
  };
  V others[vectors] = {};
  int64_t half = depth / 2;
  for (int64_t k = 0; k < half; ++k) {
    addRow(sums, k);
    addRow(others, half + k);
  }
  if (depth % 2 != 0)
    addRow(others, depth - 1);
#pragma unroll
  for (int i = 0; i < vectors; ++i)
    sums[i] += others[i];
}

bool Gemm::isSingleRow(const Product &product, Range columns) const {
  // The tiles add up a longer depth in slabs, which loses less to rounding.
  constexpr int64_t mostDepth = 1 << 14;
  return type == ElementType::F32 && word == tiles::Word::Plain && product.packedB &&
         product.aRows.count() == 1 && product.aDepth.isRun() && !product.accumulates &&
         columns.size() >= panelWidth() && product.aDepth.count() <= mostDepth;
}

void Gemm::multiplySingleRow(const Product &product, Range columns, Range depth) const {
  const float *a = reinterpret_cast<const float *>(product.a) + depth.begin;
  auto *c = reinterpret_cast<float *>(product.c);
  simd::run(set, [&]<int bytes>() DTF_INLINE {
    using V = simd::Vector<float, bytes / sizeof(float)>;
    constexpr int vectors =
        tiles::panelVectors(*std::ranges::find(kInstructionSets, bytes, vectorBytesOf));
    for (int64_t column = columns.begin; column < columns.end; column += panelWidth()) {
      V sums[vectors] = {};
      sumPanel(sums, a, reinterpret_cast<const float *>(packedAt(product, depth.begin, column)),
               depth.size());
#pragma unroll
      for (int i = 0; i < vectors; ++i) {
        int64_t first = column + (i * lanes);
        simd::store(c + first, product.epilogue.apply<float>(sums[i], first, c + first));
      }
    }
  });
}

} // namespace dtf
