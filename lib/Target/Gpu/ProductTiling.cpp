#include "ProductTiling.h"

#include "dtf/Support/SmallProducts.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace dtf::gpu {

using llvm::divideCeilSigned;

static constexpr int64_t kWarps = kThreadsPerBlock / kThreadsPerWarp;

/// An open size is most often that of a batch.
static int64_t likely(int64_t size) { return size < 0 ? 128 : size; }

static int64_t lanesAlong(int64_t size) { return size < 0 ? 1 : std::gcd(size, kVectorBytes / 4); }

static int64_t tilesOf(const ProductTiling &tiling) {
  return divideCeilSigned(likely(tiling.rows.size), tiling.rows.tile()) *
         divideCeilSigned(likely(tiling.columns.size), tiling.columns.tile());
}

/// Roughly the cycles that an H100 takes.
static int64_t cyclesOf(const ProductTiling &tiling, int64_t batches) {
  constexpr int64_t multiprocessors = 132, schedulers = 4, floatsPerCycle = 10, latency = 500;
  const auto &[rows, columns, depth, chunk, chunksAhead] = tiling;
  int64_t turns = divideCeilSigned(likely(depth), chunk * tiling.teams());
  int64_t teamsInWarp = tiling.teams() / tiling.sharedTiles();
  // The first cache gives a warp one float for each lane in a cycle, and all from one line.
  auto loading = [&](const ProductTiling::Side &side, int64_t threadsInWarp) {
    int64_t lines = side.runsAlongDepth ? threadsInWarp : teamsInWarp;
    return side.perThread * chunk / side.lanes * std::max({side.lanes, lines, int64_t{4}});
  };
  int64_t columnsInWarp = std::min(columns.threads, kThreadsPerWarp);
  int64_t rowsInWarp = kThreadsPerWarp / columnsInWarp / teamsInWarp;
  int64_t sums = rows.perThread * columns.perThread;
  int64_t multiplying = turns * kWarps *
                        std::max((sums + rows.perThread + columns.perThread) * chunk / schedulers,
                                 loading(rows, rowsInWarp) + loading(columns, columnsInWarp));
  int64_t fetching = (rows.tile() + columns.tile()) * likely(depth) / floatsPerCycle;
  int64_t adding = kWarps * sums * (2 + llvm::Log2_64(teamsInWarp));
  int64_t waves = divideCeilSigned(batches * tilesOf(tiling), multiprocessors);
  return (waves * (std::max(multiplying, fetching) + adding + (latency / 4))) +
         (latency * divideCeilSigned(turns, 2 * chunksAhead));
}

std::optional<ProductTiling> ProductTiling::choose(int64_t batches, Side rows, Side columns,
                                                   int64_t depth) {
  constexpr int64_t mostPerThread = 8, floatsAhead = 64, sharedFloats = (48 << 10) / 4;
  // Sizes past this would overflow below.
  if (std::max({batches, rows.size, columns.size, depth}) > 1 << 20 ||
      std::min({batches, likely(rows.size), likely(columns.size), likely(depth)}) == 0)
    return std::nullopt;
  int64_t chunk = rows.runsAlongDepth || columns.runsAlongDepth ? lanesAlong(depth) : 1;
  auto waysToShare = [&](Side side) {
    std::vector<Side> ways;
    for (side.threads = 1; side.threads <= kThreadsPerWarp; side.threads *= 2) {
      for (side.perThread = 1; side.perThread <= mostPerThread; side.perThread *= 2) {
        side.lanes = side.runsAlongDepth ? chunk : std::min(lanesAlong(side.size), side.perThread);
        if (side.tile() < 2 * likely(side.size))
          ways.push_back(side);
      }
    }
    return ways;
  };
  std::vector<ProductTiling> all;
  for (const Side &down : waysToShare(rows)) {
    for (const Side &across : waysToShare(columns)) {
      ProductTiling tiling{
          down, across, depth, chunk,
          std::clamp<int64_t>(floatsAhead / chunk / (down.perThread + across.perThread), 1, 4)};
      if (tiling.teams() > 0 && tiling.sharedTiles() * down.tile() * tiling.pitch() <= sharedFloats)
        all.push_back(tiling);
    }
  }
  ProductTiling best =
      std::ranges::min(all, {}, [&](const ProductTiling &each) { return cyclesOf(each, batches); });
  bool isOpen = std::min({rows.size, columns.size, depth}) < 0;
  if (isOpen ||
      isSmallProduct(batches * tilesOf(best), best.rows.tile(), best.columns.tile(), depth))
    return best;
  return std::nullopt;
}

} // namespace dtf::gpu
