#ifndef DTF_RUNTIME_KERNELS_MATMUL_PREFETCH_H
#define DTF_RUNTIME_KERNELS_MATMUL_PREFETCH_H

#include "Gemm.h"

#include <algorithm>

namespace dtf {

constexpr int64_t kCacheLine = 64;

/// Evenly spaced runs of memory, which a kernel fetches bit by bit while it computes on something
/// else.
class Prefetch {
public:
  Prefetch() = default;
  Prefetch(const std::byte *first, int64_t runs, int64_t runBytes, int64_t runStride,
           int64_t shares)
      : run(first), runsLeft(runs), runBytes(runBytes), runStride(runStride),
        linesPerShare(divideUp(runs * divideUp(runBytes, kCacheLine), shares)) {}

  /// A part of B, from its panels if it has any.
  static Prefetch ofB(const Gemm &gemm, const Product &product, Range depth, Range columns,
                      int64_t shares) {
    int64_t elementBytes = gemm.elementBytes;
    if (int64_t width = gemm.panelWidth(); product.packedB)
      return {gemm.packedAt(product, depth.begin, columns.begin), divideUp(columns.size(), width),
              depth.size() * width * elementBytes,
              Packing::panelStride(product.bDepth.count(), width, elementBytes) * elementBytes,
              shares};
    const std::byte *first =
        product.b +
        ((product.bDepth.at(depth.begin) + (columns.begin * product.bColumnStride)) * elementBytes);
    if (product.bColumnStride == 1)
      return {first, depth.size(), columns.size() * elementBytes,
              product.bDepth.strides[2] * elementBytes, shares};
    return {first, columns.size(), depth.size() * elementBytes,
            product.bColumnStride * elementBytes, shares};
  }

  /// Lists the next share of the lines, or as many as fit. Returns their number.
  DTF_INLINE int64_t list(std::span<const void *> lines) {
    int64_t wanted = std::min(linesPerShare, std::ssize(lines));
    int64_t count = 0;
    while (runsLeft > 0 && count < wanted) {
      int64_t end = std::min(wanted, count + divideUp(runBytes - offset, kCacheLine));
      for (; count < end; offset += kCacheLine)
        lines[count++] = run + offset;
      if (offset >= runBytes) {
        offset = 0;
        run += runStride;
        --runsLeft;
      }
    }
    return count;
  }

private:
  const std::byte *run = nullptr;
  int64_t offset = 0, runsLeft = 0, runBytes = 0, runStride = 0, linesPerShare = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_PREFETCH_H
