// How the threads of a block share a small product.

#ifndef DTF_TARGET_GPU_PRODUCTTILING_H
#define DTF_TARGET_GPU_PRODUCTTILING_H

#include "dtf/Support/GpuAbi.h"

namespace dtf::gpu {

/// A block computes a tile of the result. Its threads form teams, each of which computes the whole
/// tile from its own chunks of the depth.
struct ProductTiling {
  /// The rows of the first factor, or the columns of the second.
  struct Side {
    int64_t tile() const { return perThread * threads; }

    /// It may be open.
    int64_t size;
    /// Neighbours in memory are neighbours in the depth, or else on this side.
    bool runsAlongDepth;
    int64_t perThread = 1, threads = 1;
    /// How many neighbours one load takes.
    int64_t lanes = 1;
  };

  /// Takes the sizes, and fills in the rest. Nothing if the product is known to be large.
  static std::optional<ProductTiling> choose(int64_t batches, Side rows, Side columns,
                                             int64_t depth);

  int64_t teams() const { return kThreadsPerBlock / (rows.threads * columns.threads); }
  /// The teams of one warp add up their tiles by shuffles. So many go through shared memory.
  int64_t sharedTiles() const { return std::min(teams(), kThreadsPerBlock / kThreadsPerWarp); }
  /// Of a row there. An odd one spreads the rows over the banks.
  int64_t pitch() const { return columns.tile() | 1; }

  Side rows, columns;
  int64_t depth;
  /// The length of a chunk, and how many of them a thread loads before it needs the first.
  int64_t chunk = 1, chunksAhead = 1;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_PRODUCTTILING_H
