#include "Gemm.h"

#include <unistd.h>

#include <algorithm>

/// By instruction set and by position in `tiles::kElementTypes`; written by dtf-gen-kernels.
extern "C" const std::array<std::array<dtf::tiles::Kernels, dtf::tiles::kElementTypes.size()>,
                            dtf::kInstructionSets.size()>
    dtf_matmul_kernels;

namespace dtf {

/// A tile's rows of A stay in the first cache while panels of B stream past from the second.
static constexpr int64_t kDepthBytes = 2304;
/// A B that is not packed is read along this many rows at once, which the prefetcher can follow.
static constexpr int64_t kStreamedDepth = 16;
static constexpr int64_t kMaxSegments = 128;
/// Rows are located, and if need be packed, this many at a time: a multiple of each tile's height.
static constexpr int64_t kStripRows = 48;

int64_t Walk::at(int64_t index) const {
  if (index < sizes[2])
    return index * strides[2];
  int64_t outer = index / sizes[2];
  return (outer / sizes[1] * strides[0]) + (outer % sizes[1] * strides[1]) +
         (index % sizes[2] * strides[2]);
}

void Walk::list(int64_t first, std::span<int64_t> offsets) const {
  for (int64_t done = 0; done < std::ssize(offsets);) {
    int64_t offset = at(first + done);
    int64_t end = std::min(std::ssize(offsets), done + sizes[2] - ((first + done) % sizes[2]));
    for (; done < end; offset += strides[2])
      offsets[done++] = offset;
  }
}

void Product::mergeDepth() {
  auto isRun = [](const Walk &walk) {
    return walk.sizes[1] == 1 || walk.strides[1] == walk.sizes[2] * walk.strides[2];
  };
  for (int round = 0; round < 2 && isRun(aDepth) && isRun(bDepth); ++round)
    for (Walk *walk : {&aDepth, &bDepth})
      *walk = {{1, walk->sizes[0], walk->sizes[1] * walk->sizes[2]},
               {0, walk->strides[0], walk->strides[2]}};
}

Gemm::Gemm(ElementType type, InstructionSet set)
    : type(type), elementBytes(visitPlain(type, []<typename T>(T) { return sizeof(T); })),
      kernels(dtf_matmul_kernels[static_cast<int>(
          set)][std::ranges::find(tiles::kElementTypes, type) - tiles::kElementTypes.begin()]),
      set(set), lanes(vectorBytesOf(set) / elementBytes) {}

/// Packing pays only if a panel is used by several tiles.
bool Gemm::packsB(const Product &product, int64_t rows, int64_t columns) const {
  return rows > tiles::kMaxRows || product.bColumnStride != 1 || columns % lanes != 0 ||
         product.bDepth.count() > product.bDepth.sizes[2];
}

int64_t Gemm::maxColumns(const Product &product) const {
  static const int64_t cacheBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 18, 1 << 21);
  int64_t bytes = std::max<int64_t>(product.aDepth.count() * elementBytes, kDepthBytes / 8);
  int64_t columnBytes = packsB(product, product.aRows.count(), product.columns)
                            ? divideUp(bytes, divideUp(bytes, kDepthBytes))
                            : kDepthBytes / 16;
  return std::max<int64_t>(cacheBytes / 2 / columnBytes / panelWidth(), 1) * panelWidth();
}

void Gemm::packRows(const Product &product, int64_t k, int64_t length, Range columns,
                    std::byte *panels, int64_t width, int64_t panelStride) const {
  bool isAdjacent = product.bColumnStride == 1;
  (isAdjacent ? kernels.pack : kernels.packTransposed)(
      product.b + ((product.bDepth.at(k) + (columns.begin * product.bColumnStride)) * elementBytes),
      panels, length, columns.size(),
      isAdjacent ? product.bDepth.strides[2] : product.bColumnStride, width, width, panelStride);
}

/// The odd cache line keeps the panels from competing for one set of the cache.
static int64_t panelStrideOf(int64_t depth, int64_t width, int64_t elementBytes) {
  return (depth * width) + (64 / elementBytes);
}

Buffer Gemm::pack(const Product &product) const {
  int64_t width = panelWidth();
  int64_t depth = product.bDepth.count();
  int64_t stride = panelStrideOf(depth, width, elementBytes);
  Buffer packed = Buffer::allocate(divideUp(product.columns, width) * stride * elementBytes);
  for (int64_t k = 0; packed && k < depth; k += product.bDepth.sizes[2])
    packRows(product, k, product.bDepth.sizes[2], {0, product.columns},
             packed.data() + (k * width * elementBytes), width, stride);
  return packed;
}

/// One call of `multiply`.
class Gemm::Block {
public:
  Block(const Gemm &gemm, const Product &product, Range rows, Range columns)
      : gemm(gemm), product(product), rows(rows), columns(columns), bytes(gemm.elementBytes),
        packsB(!product.packedB && gemm.packsB(product, rows.size(), columns.size())) {
    int64_t widest = packsB || product.packedB || rows.size() > 2 ? tiles::panelVectors(gemm.set)
                                                                  : tiles::kMaxVectors;
    int64_t vectors = std::min(widest, divideUp(columns.size(), gemm.lanes));
    width = vectors * gemm.lanes;
    height = tiles::maxRows(gemm.set, static_cast<int>(vectors));
    // Otherwise each step along the depth would take a cache line, again for each panel.
    packsA = packsB && product.aRows.strides[2] == 1 && product.aDepth.strides[2] * bytes >= 64 &&
             columns.size() > 2 * width;
  }

  Status run(Range depth) {
    int64_t length = product.aDepth.sizes[2];
    int64_t limit =
        packsB || product.packedB || columns.size() <= width ? kDepthBytes / bytes : kStreamedDepth;
    limit = divideUp(depth.size(), divideUp(depth.size(), limit));
    DTF_TRY(allocate(limit));
    for (int64_t k = depth.begin; k < depth.end; k += work.numSegments * work.length) {
      // Either whole segments, or an even share of what is left of one.
      int64_t left = std::min(length - (k % length), depth.end - k);
      work.length = divideUp(left, divideUp(left, limit));
      work.numSegments = work.length < length
                             ? 1
                             : std::min(std::min(limit, depth.end - k) / length, kMaxSegments);
      work.accumulates = k > depth.begin;
      isLast = k + (work.numSegments * work.length) == depth.end;
      multiplySlab(k);
    }
    return {};
  }

private:
  Status allocate(int64_t depth) {
    bPanelStride = product.packedB ? panelStrideOf(product.bDepth.count(), gemm.panelWidth(), bytes)
                   : packsB        ? panelStrideOf(depth, width, bytes)
                                   : width;
    aPanelStride = panelStrideOf(depth, tiles::kMaxRows, bytes);
    int64_t bElements = packsB ? divideUp(columns.size(), width) * bPanelStride : 0;
    int64_t aElements = packsA ? kStripRows / height * aPanelStride : 0;
    scratch = Buffer::allocate((bElements + aElements) * bytes);
    if (!scratch)
      return Status(StatusCode::ResourceExhausted, "out of memory");
    packedA = scratch.data() + (bElements * bytes);
    return {};
  }

  /// Adds the share of the segments that start at depth `k`.
  void multiplySlab(int64_t k) {
    if (product.packedB) {
      work.bStride = gemm.panelWidth();
      panels = product.packedB +
               (((columns.begin / work.bStride * bPanelStride) + (k * work.bStride)) * bytes);
    } else {
      work.bStride = packsB ? width : product.bDepth.strides[2];
      panels =
          packsB ? scratch.data() : product.b + ((product.bDepth.at(k) + columns.begin) * bytes);
    }
    for (int64_t segment = 0; segment < work.numSegments; ++segment) {
      int64_t done = segment * work.length;
      segments[segment] = product.aDepth.at(k + done);
      if (packsB)
        gemm.packRows(product, k + done, work.length, columns,
                      scratch.data() + (done * width * bytes), width, bPanelStride);
    }
    for (int64_t row = rows.begin; row < rows.end;) {
      int64_t count = std::min(kStripRows, rows.end - row);
      if (int64_t run = product.aRows.sizes[2]; packsA)
        count = std::min(count, run - (row % run));
      multiplyStrip(row, count);
      row += count;
    }
  }

  void multiplyStrip(int64_t first, int64_t count) {
    static constexpr std::array<int64_t, tiles::kMaxRows> adjacent{0, 1, 2, 3, 4, 5, 6, 7};
    std::array<int64_t, kStripRows + tiles::kMaxRows> aRows, cRows;
    int64_t listed = packsA ? 1 : std::min(count + height, rows.end - first);
    product.aRows.list(first, std::span(aRows).first(listed));
    product.cRows.list(first, std::span(cRows).first(count));
    tiles::Work tile = work;
    tile.a = product.a;
    tile.segments = segments.data();
    tile.aStep = product.aDepth.strides[2];
    if (packsA) {
      for (int64_t segment = 0; segment < work.numSegments; ++segment)
        gemm.kernels.pack(product.a + ((aRows[0] + segments[segment]) * bytes),
                          packedA + (segment * work.length * tiles::kMaxRows * bytes), work.length,
                          count, tile.aStep, height, tiles::kMaxRows, aPanelStride);
      tile.aRows = tile.segments = adjacent.data();
      tile.length *= std::exchange(tile.numSegments, 1);
      tile.aStep = tiles::kMaxRows;
    }
    for (int64_t row = 0; row < count; row += height) {
      if (packsA)
        tile.a = packedA + (row / height * aPanelStride * bytes);
      else
        tile.aRows = &aRows[row];
      tile.cRows = &cRows[row];
      int64_t next = std::min(row + height, listed);
      multiplyRows(tile, std::min(height, count - row),
                   std::span(aRows).subspan(next, std::min(height, listed - next)));
    }
  }

  /// Each panel's tile fetches one of the rows that come `ahead`.
  void multiplyRows(tiles::Work &tile, int64_t count, std::span<const int64_t> ahead) const {
    const Epilogue &epilogue = product.epilogue;
    const std::byte *panel = panels;
    tiles::Tile whole = gemm.kernels.tiles[(width / gemm.lanes) - 1][count - 1];
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      tile.b = std::exchange(panel, panel + (bPanelStride * bytes));
      tile.aAhead = ahead.empty() ? tile.aRows[0] : ahead.back();
      ahead = ahead.first(ahead.size() - !ahead.empty());
      tile.c = product.c + (column * bytes);
      tile.columns = std::min(width, columns.end - column);
      if (isLast && epilogue.bias) {
        tile.bias = epilogue.bias + (column * bytes);
        tile.scale = epilogue.scale ? epilogue.scale + (column * bytes) : nullptr;
      }
      (tile.columns == width
           ? whole
           : gemm.kernels.tiles[(tile.columns - 1) / gemm.lanes][count - 1])(&tile);
    }
  }

  const Gemm &gemm;
  const Product &product;
  const Range rows, columns;
  const int64_t bytes;
  const bool packsB;
  bool packsA;
  /// Of a tile.
  int64_t width, height;

  Buffer scratch;
  std::byte *packedA = nullptr;
  const std::byte *panels = nullptr;
  int64_t aPanelStride = 0, bPanelStride = 0;

  /// The slab of the depth that is being added.
  tiles::Work work{.low = product.epilogue.low, .high = product.epilogue.high};
  std::array<int64_t, kMaxSegments> segments;
  bool isLast = false;

  friend class Gemm;
};

Status Gemm::multiply(const Product &product, Range rows, Range columns, Range depth) const {
  auto isRun = [](const Walk &walk) {
    return walk.count() == walk.sizes[2] && walk.strides[2] == 1;
  };
  if (isFloat(type) && rows.size() <= 4 && depth.size() >= 4 * lanes && isRun(product.aDepth) &&
      isRun(product.bDepth)) {
    multiplyByDots(type, product, rows, columns, depth);
    return {};
  }
  if (depth.size() > 0)
    return Block(*this, product, rows, columns).run(depth);
  // With no segments, the tiles read nothing and store zeros.
  Block block(*this, product, rows, columns);
  block.packsA = false;
  block.isLast = true;
  for (int64_t row = rows.begin; row < rows.end; row += kStripRows)
    block.multiplyStrip(row, std::min(kStripRows, rows.end - row));
  return {};
}

} // namespace dtf
