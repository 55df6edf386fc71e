#include "Gemm.h"

#include "Prefetch.h"

#include <unistd.h>

#include <algorithm>

/// By instruction set and by position in `tiles::kForms`; written by dtf-gen-kernels.
extern "C" const std::array<std::array<dtf::tiles::Kernels, dtf::tiles::kForms.size()>,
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
/// A tile of fewer rows has too few sums to hide the latency of adding to them.
static constexpr int64_t kLeastRows = 4;
/// Up to so many rows, packing takes longer than reading B again for each tile.
static constexpr int64_t kFewRows = 16;
static constexpr int64_t kShortDepth = 64, kShortRow = 256;
static constexpr int64_t kFirstCacheBytes = 32 << 10;

static int64_t secondCacheBytes() {
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 18, 1 << 21);
  return bytes;
}

void AccessPattern::list(int64_t first, std::span<int64_t> offsets) const {
  for (int64_t done = 0; done < std::ssize(offsets);) {
    int64_t offset = at(first + done);
    int64_t end = std::min(std::ssize(offsets), done + sizes[2] - ((first + done) % sizes[2]));
    for (; done < end; offset += strides[2])
      offsets[done++] = offset;
  }
}

void Product::mergeDepth() {
  auto isRun = [](const AccessPattern &pattern) {
    return pattern.sizes[1] == 1 || pattern.strides[1] == pattern.sizes[2] * pattern.strides[2];
  };
  for (int round = 0; round < 2 && isRun(aDepth) && isRun(bDepth); ++round)
    for (AccessPattern *pattern : {&aDepth, &bDepth})
      *pattern = {{1, pattern->sizes[0], pattern->sizes[1] * pattern->sizes[2]},
                  {0, pattern->strides[0], pattern->strides[2]}};
}

Gemm::Gemm(ElementType type, InstructionSet set, tiles::Word word)
    : type(type), elementBytes(visitPlain(type, []<typename T>(T) { return sizeof(T); })), set(set),
      word(word),
      kernels(dtf_matmul_kernels[static_cast<int>(
          set)][std::ranges::find(tiles::kForms, tiles::Form{type, word}) - tiles::kForms.begin()]),
      lanes(vectorBytesOf(set) / elementBytes) {}

/// The bytes from the first element of B to the last.
static int64_t extentOfB(const Product &product, int64_t elementBytes) {
  return ((product.bDepth.count() * product.bDepth.strides[2]) + product.columns) * elementBytes;
}

bool Gemm::packsB(const Product &product, int64_t rows) const {
  if (product.packedB)
    return false;
  if (product.bColumnStride != 1 || !product.bDepth.isLine() || product.columns < lanes)
    return true;
  // Packing pays only if a panel is used by several tiles, and would not stay in the cache as it
  // is.
  return rows > tiles::kMaxRows && extentOfB(product, elementBytes) >
                                       (rows > kFewRows ? kFirstCacheBytes : secondCacheBytes());
}

int64_t Gemm::maxColumns(const Product &product) const {
  int64_t bytes = std::max<int64_t>(product.aDepth.count() * elementBytes, kCacheLine);
  int64_t columnBytes = product.packedB || packsB(product, product.aRows.count())
                            ? divideUp(bytes, divideUp(bytes, kDepthBytes))
                            : kStreamedDepth * elementBytes;
  return std::max<int64_t>(secondCacheBytes() / 2 / columnBytes / panelWidth(), 1) * panelWidth();
}

void Gemm::packRows(const Product &product, int64_t k, int64_t length, Range columns,
                    std::byte *panels, int64_t width, int64_t panelStride) const {
  if (product.packedB) {
    int64_t pitch = panelWidth();
    for (int64_t column = columns.begin; column < columns.end; column += pitch) {
      int64_t done = column - columns.begin;
      kernels.pack(packedAt(product, k, column),
                   panels + (((done / width * panelStride) + (done % width)) * elementBytes),
                   length, std::min(pitch, columns.end - column), pitch, pitch, width, 0);
    }
    return;
  }
  bool isAdjacent = product.bColumnStride == 1;
  (isAdjacent ? kernels.pack : kernels.packTransposed)(
      product.b + ((product.bDepth.at(k) + (columns.begin * product.bColumnStride)) * elementBytes),
      panels, length, columns.size(),
      isAdjacent ? product.bDepth.strides[2] : product.bColumnStride, width, width, panelStride);
}

const std::byte *Gemm::packedAt(const Product &product, int64_t k, int64_t column) const {
  int64_t pitch = panelWidth();
  int64_t stride = Packing::panelStride(product.bDepth.count(), pitch, elementBytes);
  return product.packedB + (((column / pitch * stride) + (k * pitch)) * elementBytes);
}

size_t Gemm::packedBytes(const Product &product) const {
  return divideUp(product.columns, panelWidth()) *
         Packing::panelStride(product.bDepth.count(), panelWidth(), elementBytes) * elementBytes;
}

void Gemm::pack(const Product &product, std::byte *packed) const {
  int64_t width = panelWidth();
  int64_t depth = product.bDepth.count();
  for (int64_t k = 0; k < depth; k += product.bDepth.sizes[2])
    packRows(product, k, product.bDepth.sizes[2], {0, product.columns},
             packed + (k * width * elementBytes), width,
             Packing::panelStride(depth, width, elementBytes));
}

/// One call of `multiply`.
class Gemm::Block {
public:
  Block(const Gemm &gemm, const Product &product, Range rows, Range columns, bool packsB)
      : gemm(gemm), product(product), rows(rows), columns(columns), bytes(gemm.elementBytes),
        packsB(packsB), isPacked(packsB || product.packedB) {
    int64_t widest =
        isPacked || rows.size() > 2 ? tiles::panelVectors(gemm.set) : tiles::kMaxVectors;
    vectors = std::min(widest, divideUp(columns.size(), gemm.lanes));
    width = vectors * gemm.lanes;
    height = tiles::maxRows(gemm.set, static_cast<int>(vectors));
    wholePanels = columns.size() / width;
    // What is left after the whole panels may do with a narrower tile.
    restColumns = columns.size() % width > width - gemm.lanes ? 0 : columns.size() % width;
    restVectors = divideUp(restColumns, gemm.lanes);
    // A tile fetches its own part of C as it begins, which is too late if it is soon done.
    fetchesC = product.aDepth.count() <= kShortDepth && columns.size() <= kShortRow &&
               product.cRows.count() * product.columns * bytes > secondCacheBytes();
    // Otherwise each step along the depth would take a cache line, again for each panel.
    packsA = isPacked && product.aRows.strides[2] == 1 &&
             product.aDepth.strides[2] * bytes >= kCacheLine && columns.size() > 2 * width;
  }

  Status run(Range depth) {
    if (depth.size() == 0) {
      // With no segments, the tiles read nothing and store zeros.
      packsA = false;
      work.accumulates = product.accumulates;
      multiplyRows();
      return {};
    }
    int64_t length = product.aDepth.sizes[2];
    bool streamsB =
        !isPacked && columns.size() > width && extentOfB(product, bytes) > secondCacheBytes();
    int64_t limit = streamsB ? kStreamedDepth : kDepthBytes / bytes;
    limit = divideUp(depth.size(), divideUp(depth.size(), limit));
    DTF_TRY(allocate(limit));
    for (int64_t k = depth.begin, end = 0; k < depth.end; k = end) {
      // Either whole segments, or an even share of what is left of one.
      int64_t left = std::min(length - (k % length), depth.end - k);
      work.length = divideUp(left, divideUp(left, limit));
      work.numSegments = work.length < length
                             ? 1
                             : std::min(std::min(limit, depth.end - k) / length, kMaxSegments);
      work.accumulates = k > depth.begin || product.accumulates;
      end = k + (work.numSegments * work.length);
      isLast = end == depth.end;
      prepareSlab(k);
      // A thread that ends a block most often goes on with the next one.
      int64_t following = isLast && rows.end == product.aRows.count() ? columns.end : columns.begin;
      int64_t from = isLast ? depth.begin : end;
      ahead = prefetchFor({from, std::min(from + end - k, depth.end)},
                          {following, std::min(following + columns.size(), product.columns)});
      multiplyRows();
    }
    return {};
  }

private:
  Status allocate(int64_t depth) {
    work.panelStride = product.packedB
                           ? Packing::panelStride(product.bDepth.count(), gemm.panelWidth(), bytes)
                       : packsB ? Packing::panelStride(depth, width, bytes)
                                : width;
    if (!packsA && !packsB)
      return {};
    aPanelStride = Packing::panelStride(depth, tiles::kMaxRows, bytes);
    int64_t bElements = packsB ? divideUp(columns.size(), width) * work.panelStride : 0;
    int64_t aElements = packsA ? kStripRows / height * aPanelStride : 0;
    scratch = Buffer::allocate((bElements + aElements) * bytes);
    if (!scratch)
      return Status(StatusCode::ResourceExhausted, "out of memory");
    packedA = scratch.data() + (bElements * bytes);
    return {};
  }

  /// Where a slab of B comes from. With many rows, waiting for it is a small part of the work.
  Prefetch prefetchFor(Range depth, Range next) const {
    constexpr int64_t manyRows = 1024;
    if (!isPacked || rows.size() > manyRows || next.size() <= 0 ||
        product.bDepth.count() * product.columns * bytes <= secondCacheBytes() / 2)
      return {};
    int64_t shares = std::max<int64_t>(rows.size() / height - 1, 1);
    return Prefetch::ofB(gemm, product, depth, next, shares);
  }

  /// Finds, or packs, the segments that start at depth `k`.
  void prepareSlab(int64_t k) {
    if (product.packedB) {
      work.bStride = gemm.panelWidth();
      work.b = gemm.packedAt(product, k, columns.begin);
    } else {
      work.bStride = packsB ? width : product.bDepth.strides[2];
      work.b =
          packsB ? scratch.data() : product.b + ((product.bDepth.at(k) + columns.begin) * bytes);
    }
    for (int64_t segment = 0; segment < work.numSegments; ++segment) {
      int64_t done = segment * work.length;
      segments[segment] = product.aDepth.at(k + done);
      if (packsB)
        gemm.packRows(product, k + done, work.length, columns,
                      scratch.data() + (done * width * bytes), width, work.panelStride);
    }
  }

  void multiplyRows() {
    for (int64_t row = rows.begin; row < rows.end;) {
      int64_t left = rows.end - row;
      if (int64_t run = product.aRows.sizes[2]; packsA)
        left = std::min(left, run - (row % run));
      int64_t count =
          left <= kStripRows ? left : kStripRows - (left < kStripRows + kLeastRows ? height : 0);
      multiplyStrip(row, count);
      row += count;
    }
  }

  void multiplyStrip(int64_t first, int64_t count) {
    static constexpr int64_t start = 0;
    std::array<int64_t, kStripRows + tiles::kMaxRows + 1> aRows, cRows;
    int64_t listed = packsA ? 1 : std::min(count + height, rows.end - first);
    product.aRows.list(first, std::span(aRows).first(listed));
    product.cRows.list(first, std::span(cRows).first(count));

    tiles::Work tile = work;
    tile.a = product.a;
    tile.segments = segments.data();
    tile.aStep = product.aDepth.strides[2];
    if (packsA) {
      for (int64_t segment = 0; segment < work.numSegments; ++segment)
        packStrip(product.a + ((aRows[0] + segments[segment]) * bytes), count,
                  packedA + (segment * work.length * tiles::kMaxRows * bytes));
      listed = 0;
      for (int64_t panel = 0; listed < count; panel += aPanelStride)
        for (int64_t row = 0; row < height; ++row)
          aRows[listed++] = panel + row;
      tile.a = packedA;
      tile.segments = &start;
      tile.length *= std::exchange(tile.numSegments, 1);
      tile.aStep = tiles::kMaxRows;
    }
    std::fill(&aRows[listed], &aRows[count + tiles::kMaxRows], aRows[listed - 1]);
    numFetches = std::min(wholePanels * tile.numSegments * (tile.length / tiles::kStepsPerFetch),
                          std::ssize(lines));
    aim(tile, 0, columns.size() - restColumns, 0);

    for (int64_t row = 0, taken = 0; row < count; row += taken) {
      int64_t left = count - row;
      taken = left <= height ? left : left < height + kLeastRows ? divideUp(left, 2) : height;
      taken = std::min(taken, height);
      tile.aRows = &aRows[row];
      tile.aAhead = &aRows[row + taken];
      tile.cRows = &cRows[row];
      if (fetchesC)
        fetchLaterRows(std::span(tile.cRows, taken));
      multiplyTiles(tile, taken);
    }
  }

  /// Gives each tile its own rows of a transposed A, at `kMaxRows` elements for each step.
  void packStrip(const std::byte *from, int64_t count, std::byte *to) const {
    constexpr int64_t group = 4, stepsAhead = 16;
    auto copy = [=, length = work.length, step = product.aDepth.strides[2], height = height,
                 stride = aPanelStride]<typename T>(T) DTF_INLINE {
      using Rows = simd::Vector<T, tiles::kMaxRows>;
      const auto *source = reinterpret_cast<const T *>(from);
      for (int64_t first = 0; first < length; first += group) {
        int64_t last = length - 1 - first;
        for (int64_t k = first + stepsAhead; k < first + stepsAhead + group; ++k)
          for (int64_t row = 0; row < count + 15; row += kCacheLine / sizeof(T))
            __builtin_prefetch(source + (k * step) + std::min(row, count - 1));
        T *panel = reinterpret_cast<T *>(to) + (first * tiles::kMaxRows);
        for (int64_t row = 0; row < count; row += height, panel += stride) {
#pragma unroll
          for (int64_t i = 0; i < group; ++i) {
            // Beyond the end, the last step is copied again.
            int64_t k = std::min(i, last);
            const T *own = source + ((first + k) * step) + row;
            // What follows the rows is the next step's, so only the last may not read on.
            if (k < last || row + tiles::kMaxRows <= count) [[likely]]
              simd::store(panel + (k * tiles::kMaxRows), simd::load<Rows>(own));
            else
              std::copy_n(own, count - row, panel + (k * tiles::kMaxRows));
          }
        }
      }
    };
    simd::run(gemm.set,
              [&]<int>() DTF_INLINE { bytes == 4 ? copy(uint32_t()) : copy(uint64_t()); });
  }

  /// The rows of C that come two tiles after these.
  void fetchLaterRows(std::span<const int64_t> offsets) const {
    int64_t distance = (2 * height * product.cRows.strides[2]) + columns.begin;
    for (int64_t offset : offsets)
      for (int64_t at = 0; at < columns.size() * bytes; at += kCacheLine)
        __builtin_prefetch(product.c + ((offset + distance) * bytes) + at, /*forWriting=*/1);
  }

  /// Points the tile at the columns from `skipped` on.
  void aim(tiles::Work &tile, int64_t skipped, int64_t size, int64_t panel) const {
    int64_t offset = (columns.begin + skipped) * bytes;
    tile.b = static_cast<const std::byte *>(work.b) + (panel * work.panelStride * bytes);
    tile.c = product.c + offset;
    tile.columns = size;
    if (const Epilogue &epilogue = product.epilogue; isLast && epilogue.bias) {
      tile.bias = epilogue.bias + offset;
      tile.toResidual = epilogue.toResidual;
      tile.scale = epilogue.scale ? epilogue.scale + offset : nullptr;
    }
  }

  DTF_INLINE void multiplyTiles(tiles::Work &tile, int64_t count) {
    Prefetch::Lines next = ahead.take(std::span(lines).first(count == height ? numFetches : 0));
    // A tile always fetches some line.
    if (next.offsets.empty())
      next = {product.a, std::span(Prefetch::kAdjacentLines).first(1)};
    tile.aheadBase = next.base;
    tile.linesAhead = &next.offsets.front();
    tile.lastLineAhead = &next.offsets.back();
    gemm.kernels.tiles[vectors - 1][count - 1](&tile);
    if (restColumns == 0)
      return;
    aim(tile, columns.size() - restColumns, restColumns, wholePanels);
    gemm.kernels.tiles[restVectors - 1][count - 1](&tile);
    aim(tile, 0, columns.size() - restColumns, 0);
  }

  const Gemm &gemm;
  const Product &product;
  const Range rows, columns;
  const int64_t bytes;
  const bool packsB, isPacked;
  bool packsA, fetchesC;
  /// Of a tile.
  int64_t width, height, vectors;
  int64_t wholePanels, restColumns, restVectors;

  Buffer scratch;
  std::byte *packedA = nullptr;
  int64_t aPanelStride = 0;

  /// The slab of the depth that is being added.
  tiles::Work work{.low = product.epilogue.low, .high = product.epilogue.high};
  std::array<int64_t, kMaxSegments> segments;
  bool isLast = true;
  Prefetch ahead;
  /// What the next row of tiles fetches meanwhile, and how many lines it has time for.
  std::array<int64_t, Prefetch::kMostLines> lines;
  int64_t numFetches = 0;
};

Status Gemm::multiply(const Product &product, Range rows, Range columns, Range depth) const {
  if (isNarrow(product, rows, columns, depth))
    return multiplyNarrow(product, rows, columns, depth);
  if (isSingleRow(product, columns)) {
    int64_t whole = columns.end - (columns.size() % panelWidth());
    multiplySingleRow(product, {columns.begin, whole}, depth);
    return whole == columns.end ? Status() : multiply(product, rows, {whole, columns.end}, depth);
  }
  if (isThin(product, rows, columns, depth)) {
    multiplyThin(product, rows, columns, depth);
    return {};
  }
  // The dots read at least one of the host's vectors, which may be wider than these tiles'.
  constexpr int64_t widestVector = 16;
  if (isFloat(type) && !product.packedB && !product.accumulates && product.aDepth.isRun() &&
      product.bDepth.isRun() && rows.size() <= kFewRows &&
      depth.size() >= std::max(lanes * std::max<int64_t>(rows.size() / 2, 2), widestVector)) {
    multiplyByDots(product, rows, columns, depth);
    return {};
  }
  bool packs = packsB(product, rows.size());
  if (packs || product.packedB || columns.size() % lanes == 0)
    return Block(*this, product, rows, columns, packs).run(depth);

  // The tiles read whole vectors, so a ragged end needs its copy.
  int64_t whole = columns.end - (columns.size() % panelWidth());
  if (whole > columns.begin)
    DTF_TRY(Block(*this, product, rows, {columns.begin, whole}, false).run(depth));
  return Block(*this, product, rows, {whole, columns.end}, true).run(depth);
}

} // namespace dtf
