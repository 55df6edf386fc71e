#ifndef DTF_SUPPORT_SMALLPRODUCTS_H
#define DTF_SUPPORT_SMALLPRODUCTS_H

#include <cstdint>

namespace dtf::gpu {

/// Whether a generated kernel with such tiles is quicker than cuBLAS, which takes two kernels for a
/// small result. The bounds are from an H100 and an H200.
inline bool isSmallProduct(int64_t tiles, int64_t tileRows, int64_t tileColumns, int64_t depth) {
  constexpr int64_t most = 4096, maxMultiplications = 1 << 25;
  // For a single row, cuBLAS can do no better than read the matrix once either.
  int64_t maxLoads = tileRows == 1 ? 1 << 23 : 1 << 22;
  return tiles <= most && depth <= most &&
         tiles * tileRows * tileColumns * depth <= maxMultiplications &&
         tiles * (tileRows + tileColumns) * depth <= maxLoads;
}

} // namespace dtf::gpu

#endif // DTF_SUPPORT_SMALLPRODUCTS_H
