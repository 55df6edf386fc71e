// Every multiplication loads its own vector of B, so a slab of B must stay in the first cache while
// the rows go past.

#include "Sparse.h"

#include "Prefetch.h"

#include "dtf/Runtime/Step.h"
#include "dtf/Support/Shortcuts.h"

#include <unistd.h>

namespace dtf {
namespace {

using simd::load;
using simd::store;

/// So many sums just hide the latency of adding to them.
constexpr int kVectors = 8;

struct Entry {
  float value;
  /// Of its row in the packed slab.
  uint32_t byteOffset;
};

Range shareOf(Range whole, int64_t index, int64_t shares) {
  return {whole.begin + (whole.size() * index / shares),
          whole.begin + (whole.size() * (index + 1) / shares)};
}

const float *elementOfA(const Product &product, int64_t row, int64_t k) {
  return reinterpret_cast<const float *>(product.a) + product.aRows.at(row) + product.aDepth.at(k);
}

/// By a sample, which is the same in every run.
bool isSparse(const Product &product) {
  constexpr int kSamples = 512, kGlance = 32;
  uint64_t state = 0;
  int zeros = 0;
  for (int sample = 1; sample <= kSamples; ++sample) {
    state = (state * 6364136223846793005) + 1442695040888963407;
    auto below = [](uint64_t bits, int64_t count) {
      return static_cast<int64_t>((bits & 0xFFFFFF) * count >> 24);
    };
    zeros += *elementOfA(product, below(state >> 40, product.aRows.count()),
                         below(state >> 16, product.aDepth.count())) == 0;
    if (sample == kGlance && zeros < kGlance / 8)
      return false;
  }
  return zeros >= kSamples * 7 / 16;
}

/// For a dense B.
bool hasFiniteB(const Gemm &gemm, const Product &product) {
  constexpr uint32_t exponent = 0x7F800000;
  std::span all(reinterpret_cast<const uint32_t *>(product.b),
                product.bDepth.count() * product.columns);
  uint32_t largest = 0;
  simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
    uint32_t own = 0;
    for (uint32_t bits : all)
      own = std::max(own, bits & exponent);
    largest = own;
  });
  return largest != exponent;
}

/// Some rows of the product.
class Band {
public:
  Band(const Gemm &gemm, const Product &product, Range rows, const BlockConsumer *consumer)
      : gemm(gemm), product(product), rows(rows), consumer(consumer),
        width(kVectors * vectorBytesOf(gemm.set) / 4),
        slabs(divideUp(product.aDepth.count(), slabBytes() / (width * 4))),
        pitch(divideUp(product.aDepth.count(), slabs) + 1),
        chunks(divideUp(rows.size(), kChunkRows)) {}

  Result<bool> multiply(const Call &call, bool isThreaded) {
    DTF_ASSIGN(entries, Tensor::allocate(ElementType::I64, {slabs, rows.size(), pitch}));
    DTF_ASSIGN(counts, Tensor::allocate(ElementType::I32, {slabs, rows.size()}));
    DTF_TRY(forEachPart(call, chunks * slabs, isThreaded, [&](int64_t part) {
      return compress(shareOf(rows, part / slabs, chunks), part % slabs);
    }));
    int64_t panels = divideUp(product.columns, width);
    // Some lists may then be missing.
    if (call.step().hasFailed())
      return Status(StatusCode::Cancelled, "the step has failed");
    forAllParts(call, chunks * panels, isThreaded, [&](int64_t part) {
      if (consumer || !call.step().hasFailed())
        multiplyPanel(shareOf(rows, part / panels, chunks), part % panels * width);
    });
    return isFinite.load();
  }

private:
  /// Each chunk of rows packs B again, and its lists and sums stay in the second cache.
  static constexpr int64_t kChunkRows = 256;
  static constexpr int64_t kMostWidth = kVectors * int64_t{16}, kMostSlabBytes = 48 << 10;
  /// A consumer gets so many rows at a time.
  static constexpr int64_t kBlockRows = 8;

  static int64_t slabBytes() {
    static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE) * 3 / 4,
                                                     kMostSlabBytes / 2, kMostSlabBytes);
    return bytes;
  }

  Range depthOf(int64_t slab) const { return shareOf({0, product.aDepth.count()}, slab, slabs); }
  int64_t listOf(int64_t slab, int64_t row) const {
    return (slab * rows.size()) + row - rows.begin;
  }

  /// Each element is written to its row's list, which grows past it unless it is zero.
  Status compress(Range some, int64_t slab) const {
    Range depth = depthOf(slab);
    Entry *list = entries.values<Entry>().data() + (listOf(slab, some.begin) * pitch);
    int32_t *count = &counts.values<int32_t>()[listOf(slab, some.begin)];
    // A transposed A is first turned, as if it were a B.
    Tensor turned;
    int64_t turnedPitch = divideUp(pitch, gemm.panelWidth()) * gemm.panelWidth();
    if (!product.aDepth.isRun()) {
      DTF_ASSIGN(turned, Tensor::allocate(ElementType::F32, {some.size(), turnedPitch}));
      gemm.packRows(
          {.b = product.a, .bDepth = product.aRows, .bColumnStride = product.aDepth.strides[2]},
          some.begin, some.size(), depth, turned.data(), turnedPitch, 0);
    }
    auto rowBytes = static_cast<uint32_t>(width * 4);
    auto end = static_cast<uint32_t>(depth.size() * rowBytes);
    for (int64_t row = some.begin; row < some.end; ++row, list += pitch) {
      const float *a = turned.data() ? &turned.values<float>()[(row - some.begin) * turnedPitch]
                                     : elementOfA(product, row, depth.begin);
      Entry *next = list;
#pragma unroll 4
      for (uint32_t offset = 0; offset < end; offset += rowBytes, ++a) {
        auto bits = std::bit_cast<uint32_t>(*a);
        store(next, (uint64_t{offset} << 32) | bits);
        next += (bits << 1) != 0;
      }
      *count++ = static_cast<int32_t>(next - list);
    }
    return {};
  }

  Range columnsFrom(int64_t column) const {
    return {column, std::min(column + width, product.columns)};
  }

  /// It needs no memory but the stack's, so it cannot fail.
  void multiplyPanel(Range some, int64_t column) {
    alignas(kCacheLine) std::array<float, (kMostSlabBytes / 4) + ((1 + kChunkRows) * kMostWidth)>
        scratch;
    float *packed = scratch.data();
    Range columns = columnsFrom(column);
    if (columns.size() < width)
      std::fill_n(packed, pitch * width, 0.0F);

    for (int64_t slab = 0; slab < slabs && isFinite; ++slab) {
      Range depth = depthOf(slab);
      gemm.packRows(product, depth.begin, depth.size(), columns,
                    reinterpret_cast<std::byte *>(packed), width, 0);
      Prefetch ahead =
          Prefetch::ofB(gemm, product, depthOf((slab + 1) % slabs),
                        slab + 1 < slabs ? columns : columnsFrom(columns.end), some.size());
      simd::run(gemm.set, [&]<int bytes>() DTF_INLINE {
        using V = simd::Vector<float, bytes / 4>;
        if (!consumer && !allAreFinite<V>(packed, depth.size() * width))
          isFinite = false;
        addSlab<V>(some, columns, slab, packed, ahead);
      });
    }
  }

  /// Zero times a finite number stays zero.
  template <typename V>
  DTF_INLINE static bool allAreFinite(const float *values, int64_t count) {
    constexpr int64_t lanes = sizeof(V) / 4;
    V probes[kVectors] = {};
    for (int64_t at = 0; at < count; at += kVectors * lanes)
#pragma unroll
      for (int i = 0; i < kVectors; ++i)
        probes[i] += load<V>(values + at + (i * lanes)) * 0;
    V total = {};
#pragma unroll
    for (V probe : probes)
      total += probe;
    return __builtin_reduce_or(total != 0) == 0;
  }

  /// The sums so far follow the packed slab. With the last slab they go to C.
  template <typename V>
  DTF_INLINE void addSlab(Range some, Range columns, int64_t slab, float *packed,
                          Prefetch ahead) const {
    constexpr int64_t lanes = sizeof(V) / 4;
    const bool isLast = slab + 1 == slabs;
    const Epilogue epilogue = product.epilogue;

    const Entry *list = entries.values<Entry>().data() + (listOf(slab, some.begin) * pitch);
    const int32_t *count = &counts.values<int32_t>()[listOf(slab, some.begin)];
    float *partial = packed + (pitch * width);
    alignas(kCacheLine) std::array<float, kBlockRows * kBlockPitch> block;
    for (int64_t row = some.begin; row < some.end;
         ++row, list += pitch, partial += kVectors * lanes) {
      std::array<int64_t, 16> room;
      Prefetch::Lines lines = ahead.take(room);
      for (int64_t offset : lines.offsets)
        __builtin_prefetch(lines.base + offset, 0, 2);
      float *c = nullptr;
      int64_t inBlock = (row - some.begin) % kBlockRows;
      if (isLast && consumer) {
        c = &block[inBlock * kBlockPitch];
        if (row + kBlockRows < some.end)
          consumer->expect(row + kBlockRows, columns);
      } else if (isLast) {
        c = reinterpret_cast<float *>(product.c) + product.cRows.at(row) + columns.begin;
#pragma unroll
        for (int64_t at = 0; at < kVectors * lanes; at += kCacheLine / 4)
          __builtin_prefetch(c + at, 1);
      }

      V sums[kVectors] = {};
      if (slab > 0) {
#pragma unroll
        for (int i = 0; i < kVectors; ++i)
          sums[i] = load<V>(partial + (i * lanes));
      }
      // Unrolling would add a branch that cannot be predicted.
#pragma nounroll
      for (Entry entry : std::span(list, *count++)) {
        const std::byte *b = reinterpret_cast<const std::byte *>(packed) + entry.byteOffset;
#pragma unroll
        for (int i = 0; i < kVectors; ++i)
          sums[i] += entry.value * load<V>(b + (i * sizeof(V)));
      }

      if (isLast && consumer) {
#pragma unroll
        for (int i = 0; i < kVectors; ++i)
          store(c + (i * lanes), sums[i]);
        if (inBlock + 1 == kBlockRows || row + 1 == some.end)
          consumer->take({row - inBlock, row + 1}, columns, block.data());
        continue;
      }
      if (isLast && columns.size() == kVectors * lanes) {
#pragma unroll
        for (int i = 0; i < kVectors; ++i)
          store(c + (i * lanes),
                epilogue.apply<float>(sums[i], columns.begin + (i * lanes), c + (i * lanes)));
        continue;
      }
#pragma unroll
      for (int i = 0; i < kVectors; ++i)
        store(partial + (i * lanes), sums[i]);
      for (int64_t at = 0; isLast && at < columns.size(); ++at)
        c[at] = epilogue.apply<float>(partial[at], columns.begin + at, c + at);
    }
  }

  const Gemm &gemm;
  const Product &product;
  const Range rows;
  const BlockConsumer *consumer;
  const int64_t width, slabs, pitch, chunks;
  /// For each slab and row, the elements of A that are not zero.
  Tensor entries, counts;
  std::atomic<bool> isFinite = true;
};

} // namespace

Result<bool> multiplySparse(const Call &call, const Gemm &gemm, const Product &product,
                            bool isThreaded, const BlockConsumer *consumer) {
  int64_t rows = product.aRows.count();
  int64_t depth = product.aDepth.count();
  if (gemm.type != ElementType::F32 || gemm.word != tiles::Word::Plain ||
      !shortcuts::maySkipZeros(rows, depth, product.columns) || !product.bDepth.isLine() ||
      !(product.aDepth.isRun() || (product.aDepth.isLine() && product.aRows.isRun())) ||
      !isSparse(product))
    return false;
  // What a consumer has been given cannot be taken back, so nothing may go wrong after that.
  if (consumer)
    return hasFiniteB(gemm, product)
               ? Band(gemm, product, {0, rows}, consumer).multiply(call, isThreaded)
               : false;
  // This bounds the memory of the lists.
  constexpr int64_t bandElements = 1 << 18, leastBandRows = 256;
  int64_t bands = divideUp(rows, std::max(bandElements / depth, leastBandRows));
  for (int64_t band = 0; band < bands; ++band) {
    DTF_ASSIGN(
        bool isDone,
        Band(gemm, product, shareOf({0, rows}, band, bands), nullptr).multiply(call, isThreaded));
    if (!isDone)
      return false;
  }
  return true;
}

} // namespace dtf
