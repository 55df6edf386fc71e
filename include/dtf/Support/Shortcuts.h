// Where the runtime's products leave the plain method. The cost model has to know that too.
//
// The shortcuts were timed on 2 cores of an AMD EPYC, as docs/performance.md says. No sweep over
// the thresholds themselves is recorded, so measure before relying on one for another CPU.

#ifndef DTF_SUPPORT_SHORTCUTS_H
#define DTF_SUPPORT_SHORTCUTS_H

#include <cstdint>

namespace dtf::shortcuts {

/// Skipping the zeros of A pays from these sizes on: rows for packing B, and columns for listing A.
constexpr bool maySkipZeros(int64_t rows, int64_t depth, int64_t columns) {
  return rows >= 64 && depth >= 64 && columns >= 256;
}

/// With a deeper product, an update is too small a part of the work to be worth doing in its
/// blocks.
constexpr int64_t kMostDepthForUpdates = 256;

/// With fewer channels, Winograd's transforms cost more than its products save.
constexpr int64_t kLeastWinogradChannels = 16;

/// With more rows, packing the weights is too small a part of the work to be worth a second copy.
constexpr int64_t kMostRowsForPackedWeights = 1024;

/// Weights that must also be held in their own order get a packed copy only while all that the
/// process has held stays below this, so that the copy never takes what a step needs.
constexpr uint64_t ceilingForPackedCopies(uint64_t memoryLimit) { return memoryLimit / 2; }

/// Whether padding the columns to whole panels wastes little, with any instruction set.
constexpr bool fillsPanels(int64_t columns) { return columns >= 256 || columns % 64 == 0; }

/// Whether a quantized product's vectors fit blocks of so many bytes.
constexpr bool readsBlocksInPlace(int64_t bits, int64_t blockBytes) {
  return bits >= 4 && blockBytes > 0 && blockBytes % 4 == 0;
}

/// What a tensor that grows row by row gets beyond its size. More would take fewer copies.
constexpr double kRoomToGrow = 0.25;

} // namespace dtf::shortcuts

#endif // DTF_SUPPORT_SHORTCUTS_H
