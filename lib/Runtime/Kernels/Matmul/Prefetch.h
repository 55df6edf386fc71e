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
  struct Lines {
    const std::byte *base;
    std::span<const int64_t> offsets;
  };

  static constexpr size_t kMostLines = 1024;
  static constexpr std::array<int64_t, kMostLines> kAdjacentLines = [] {
    std::array<int64_t, kMostLines> offsets{};
    for (size_t i = 0; i < kMostLines; ++i)
      offsets[i] = static_cast<int64_t>(i) * kCacheLine;
    return offsets;
  }();

  Prefetch() = default;
  Prefetch(const std::byte *first, int64_t runs, int64_t runBytes, int64_t runStride,
           int64_t shares)
      : run(first), runsLeft(runs), runBytes(runBytes), runStride(runStride),
        staysInRun(runs > 0 && runs <= shares),
        linesPerShare(staysInRun ? divideUp(divideUp(runBytes, kCacheLine), shares / runs)
                                 : divideUp(runs * divideUp(runBytes, kCacheLine), shares)) {}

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

  /// Takes the next share of the lines, or as many as `room` has.
  DTF_INLINE Lines take(std::span<int64_t> room) {
    int64_t wanted = std::min(linesPerShare, std::ssize(room));
    const std::byte *base = run + offset;
    int64_t count = 0;
    while (runsLeft > 0 && count < wanted) {
      int64_t start = run + offset - base;
      int64_t more = std::min(wanted - count, divideUp(runBytes - offset, kCacheLine));
      offset += more * kCacheLine;
      if (offset >= runBytes) {
        offset = 0;
        run += runStride;
        --runsLeft;
      }
      // To list them would wait for the stores of the tile before.
      if (staysInRun)
        return {base, std::span(kAdjacentLines).first(more)};
      for (int64_t i = 0; i < more; ++i)
        room[count++] = start + (i * kCacheLine);
    }
    return {base, room.first(count)};
  }

private:
  const std::byte *run = nullptr;
  int64_t offset = 0, runsLeft = 0, runBytes = 0, runStride = 0;
  /// With more shares than runs, each share is a piece of one.
  bool staysInRun = false;
  int64_t linesPerShare = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_PREFETCH_H
