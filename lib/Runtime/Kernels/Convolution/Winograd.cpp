// Image, filter and output are each transformed into 16 matrices, the planes, which multiply one by
// one. Tiles go a block at a time, so that their planes stay in the cache.

#include "Winograd.h"

#include "../Simd.h"
#include "WinogradErrors.h"

#include "dtf/Runtime/Step.h"
#include "dtf/Support/Shortcuts.h"

namespace dtf::winograd {
namespace {

using simd::load;
using simd::store;

constexpr int kPlanes = 16;

/// A transform of one line. A square is transformed along its columns, and then along its rows.
#define DTF_LINE(from, ...)                                                                        \
  []<typename V>(const std::array<V, from> &x) DTF_INLINE { return std::array{__VA_ARGS__}; }
constexpr auto kFromImage = DTF_LINE(4, x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]);
constexpr auto kFromFilter =
    DTF_LINE(3, x[0], (x[0] + x[2] + x[1]) * 0.5F, (x[0] + x[2] - x[1]) * 0.5F, x[2]);
constexpr auto kToOutput = DTF_LINE(4, x[0] + x[1] + x[2], x[1] - x[2] - x[3]);
// The transposes of the last two.
constexpr auto kFromOutput = DTF_LINE(2, x[0], x[0] + x[1], x[0] - x[1], -x[1]);
constexpr auto kToFilter =
    DTF_LINE(4, x[0] + ((x[1] + x[2]) * 0.5F), (x[1] - x[2]) * 0.5F, ((x[1] + x[2]) * 0.5F) + x[3]);
// The last again, for the magnitudes of the terms.
constexpr auto kToFilterTerms =
    DTF_LINE(4, x[0] + ((x[1] + x[2]) * 0.5F), (x[1] + x[2]) * 0.5F, ((x[1] + x[2]) * 0.5F) + x[3]);
#undef DTF_LINE

/// `read` and `write` get an element's number in its square, row by row.
template <typename V, int from, int to, typename Line, typename Read, typename Write>
DTF_INLINE inline void transform(Line line, const Read &read, const Write &write) {
  std::array<std::array<V, from>, to> rows;
#pragma unroll
  for (int j = 0; j < from; ++j) {
    std::array<V, from> column;
#pragma unroll
    for (int i = 0; i < from; ++i)
      column[i] = read((i * from) + j);
    std::array<V, to> changed = line(column);
#pragma unroll
    for (int i = 0; i < to; ++i)
      rows[i][j] = changed[i];
  }
#pragma unroll
  for (int i = 0; i < to; ++i) {
    std::array<V, to> changed = line(rows[i]);
#pragma unroll
    for (int j = 0; j < to; ++j)
      write((i * to) + j, changed[j]);
  }
}

/// Sixteen matrices of one shape. The odd cache line keeps them from competing for one set.
struct Planes {
  static Result<Planes> allocate(int64_t rows, int64_t columns) {
    constexpr int64_t line = 16;
    int64_t stride = (divideUp(rows * columns, line) | 1) * line;
    DTF_ASSIGN(Tensor storage, Tensor::allocate(ElementType::F32, {kPlanes, stride}));
    return Planes{storage, storage.values<float>().data(), stride, columns};
  }

  std::byte *bytes(int64_t plane) const {
    return reinterpret_cast<std::byte *>(first + (plane * stride));
  }

  Tensor storage;
  float *first;
  int64_t stride, columns;
};

/// The tiles that cover a batch of outputs, numbered through the batch.
struct Tiling {
  Tiling(int64_t batch, int64_t height, int64_t width)
      : down(divideUp(height, 2)), across(divideUp(width, 2)), count(batch * down * across) {}

  int64_t down, across, count;
};

/// Images, as squares of pixels that begin every two rows and columns.
struct Squares {
  Squares(const Tensor &images, const Tiling &tiling, int64_t top, int64_t left)
      : first(images.values<float>().data()), height(images.shape()[1]), width(images.shape()[2]),
        channels(images.shape()[3]), top(top), left(left), tiling(tiling) {}

  /// Calls `visit` with each tile's number within `tiles`, and its pixels. Those outside the image
  /// are `outside`.
  template <int side, typename Visitor>
  DTF_INLINE void forEach(Range tiles, float *outside, const Visitor &visit) const {
    int64_t across = tiles.begin % tiling.across;
    int64_t down = tiles.begin / tiling.across % tiling.down;
    int64_t image = tiles.begin / tiling.across / tiling.down;
    for (int64_t tile = 0; tile < tiles.size(); ++tile) {
      float *pixels[side * side];
#pragma unroll
      for (int i = 0; i < side * side; ++i) {
        int64_t row = (2 * down) - top + (i / side);
        int64_t column = (2 * across) - left + (i % side);
        bool isInside = row >= 0 && row < height && column >= 0 && column < width;
        pixels[i] =
            isInside ? first + ((((image * height) + row) * width + column) * channels) : outside;
      }
      visit(tile, pixels);
      if (++across == tiling.across) {
        across = 0;
        if (++down == tiling.down) {
          down = 0;
          ++image;
        }
      }
    }
  }

  float *first;
  int64_t height, width, channels, top, left;
  Tiling tiling;
};

template <int side, typename Line>
void toPlanes(InstructionSet set, Line line, const Squares squares, Range tiles, float *zeros,
              const Planes &planes) {
  simd::run(set, [&, first = planes.first, stride = planes.stride]<int bytes>() DTF_INLINE {
    squares.forEach<side>(tiles, zeros, [&](int64_t tile, float *const *pixels) DTF_INLINE {
      float *row = first + (tile * squares.channels);
      simd::forEachVector<float, bytes>(
          0, squares.channels, [&]<typename V>(int64_t channel) DTF_INLINE {
            transform<V, side, 4>(
                line, [&](int i) DTF_INLINE { return load<V>(pixels[i] + channel); },
                [&](int i, V value) DTF_INLINE { store(row + (i * stride) + channel, value); });
          });
    });
  });
}

/// Returns whether all that it wrote was finite before the epilogue. `spare` has room for two
/// pixels.
bool toOutputs(InstructionSet set, const Planes &planes, const Squares squares, Range tiles,
               float *spare, const Epilogue epilogue) {
  // Zero times a finite number stays zero.
  float *probes = spare + squares.channels;
  std::fill_n(probes, squares.channels, 0.0F);
  simd::run(set, [&, first = planes.first, stride = planes.stride]<int bytes>() DTF_INLINE {
    squares.forEach<2>(tiles, spare, [&](int64_t tile, float *const *pixels) DTF_INLINE {
      const float *row = first + (tile * squares.channels);
      simd::forEachVector<float, bytes>(
          0, squares.channels, [&]<typename V>(int64_t channel) DTF_INLINE {
            V sum = {};
            transform<V, 4, 2>(
                kToOutput, [&](int i) DTF_INLINE { return load<V>(row + (i * stride) + channel); },
                [&](int i, V value) DTF_INLINE {
                  sum += value;
                  store(pixels[i] + channel,
                        epilogue.apply<float>(value, channel, pixels[i] + channel));
                });
            store(probes + channel, load<V>(probes + channel) + (sum * 0));
          });
    });
  });
  return std::all_of(probes, probes + squares.channels, [](float probe) { return probe == 0; });
}

/// One direction of a convolution: from `call.input(0)` to its output.
class Pass {
public:
  Pass(const Call &call, const Gemm &gemm, bool isBackward, int64_t top, int64_t left)
      : call(call), gemm(gemm), isBackward(isBackward),
        tiling(call.output(0).shape()[0], call.output(0).shape()[1], call.output(0).shape()[2]),
        source(call.input(0), tiling, top, left), target(call.output(0), tiling, 0, 0),
        packedBytes(gemm.packedBytes(productOf(0))) {}

  Result<bool> run(const SteadyWeights *weights, const Epilogue &epilogue) const {
    DTF_ASSIGN(Buffer filter, transformedFilter(weights));
    int64_t threads =
        threadsFor(call, costOfProducts(static_cast<double>(tiling.count * kPlanes *
                                                            source.channels * target.channels)));
    // Larger blocks read the filter less often, and smaller ones stay in the cache.
    constexpr int64_t blockBytes = 256 << 10, multiple = 6;
    int64_t fitting = blockBytes / (kPlanes * (source.channels + target.channels) * 4);
    int64_t blocks = divideUp(tiling.count, std::clamp<int64_t>(fitting, 30, 48));
    blocks = divideUp(blocks, threads) * threads;
    int64_t size = divideUp(tiling.count, blocks);
    size = blocks > 4 * threads ? divideUp(size, multiple) * multiple : size;

    std::atomic<bool> isFinite = true;
    DTF_TRY(forEachPart(call, divideUp(tiling.count, size), threads > 1, [&](int64_t block) {
      return runBlock({block * size, std::min((block + 1) * size, tiling.count)}, filter, epilogue,
                      isFinite);
    }));
    return isFinite.load();
  }

private:
  /// Without its matrices. A plane of the filter has a row for each channel of the image.
  Product productOf(int64_t rows) const {
    return {nullptr,
            AccessPattern::line(rows, source.channels),
            AccessPattern::line(source.channels, 1),
            nullptr,
            AccessPattern::line(source.channels, isBackward ? 1 : target.channels),
            target.channels,
            isBackward ? source.channels : 1,
            nullptr,
            AccessPattern::line(rows, target.channels)};
  }

  void transformFilter(const Planes &planes, std::byte *packed) const {
    const float *filter = call.input(1).values<float>().data();
    int64_t size = planes.columns;
    constexpr int64_t chunk = 256;
    call.parallelFor(divideUp(size, chunk), size * 32, [&](int64_t begin, int64_t end) {
      // Going backward turns the filter by half a circle.
      const float *corner = filter + (isBackward ? 8 * size : 0);
      int64_t step = isBackward ? -size : size;
      simd::run(gemm.set, [&, first = planes.first,
                           stride = planes.stride]<int bytes>() DTF_INLINE {
        simd::forEachVector<float, bytes>(
            begin * chunk, std::min(end * chunk, size), [&]<typename V>(int64_t at) DTF_INLINE {
              transform<V, 3, 4>(
                  kFromFilter, [&](int i) DTF_INLINE { return load<V>(corner + (i * step) + at); },
                  [&](int i, V value) DTF_INLINE { store(first + (i * stride) + at, value); });
            });
      });
    });
    call.parallelFor(kPlanes, size * 32, [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        Product product = productOf(0);
        product.b = planes.bytes(plane);
        gemm.pack(product, packed + (plane * packedBytes));
      }
    });
  }

  Result<Buffer> transformedFilter(const SteadyWeights *weights) const {
    DTF_ASSIGN(Planes planes, Planes::allocate(1, source.channels * target.channels));
    auto derive = [&](std::byte *packed) { transformFilter(planes, packed); };
    if (Buffer kept = weights ? weights->in(SteadyWeights::Form::Winograd, call,
                                            kPlanes * packedBytes, derive)
                              : Buffer())
      return kept;
    DTF_ASSIGN(Tensor packed, Tensor::allocate(ElementType::U8, {kPlanes, packedBytes}));
    derive(packed.data());
    return packed.buffer();
  }

  Status runBlock(Range tiles, const Buffer &filter, const Epilogue &epilogue,
                  std::atomic<bool> &isFinite) const {
    DTF_ASSIGN(Planes from, Planes::allocate(tiles.size(), source.channels));
    DTF_ASSIGN(Planes to, Planes::allocate(tiles.size(), target.channels));
    DTF_ASSIGN(Tensor spare, Tensor::allocate(ElementType::F32,
                                              {std::max(source.channels, 2 * target.channels)}));
    std::ranges::fill(spare.values<float>(), 0.0F);
    toPlanes<4>(gemm.set, kFromImage, source, tiles, spare.values<float>().data(), from);

    Product product = productOf(tiles.size());
    product.packedB = filter.data();
    int64_t width = gemm.maxColumns(product);
    for (int64_t plane = 0; plane < kPlanes; ++plane, product.packedB += packedBytes) {
      product.a = from.bytes(plane);
      product.c = to.bytes(plane);
      for (int64_t column = 0; column < product.columns; column += width)
        DTF_TRY(gemm.multiply(product, {0, tiles.size()},
                              {column, std::min(column + width, product.columns)},
                              {0, source.channels}));
    }
    if (!toOutputs(gemm.set, to, target, tiles, spare.values<float>().data(), epilogue))
      isFinite = false;
    return {};
  }

  const Call &call;
  const Gemm &gemm;
  const bool isBackward;
  const Tiling tiling;
  const Squares source, target;
  const int64_t packedBytes;
};

/// The transforms must be small beside the products, and the larger filter beside the tiles.
bool pays(const Gemm &gemm, const Sweep &sweep) {
  constexpr int64_t leastTiles = 48;
  auto fits = [](const Slide &slide) {
    return slide.taps == 3 && slide.stride == 1 && slide.dilation == 1 && slide.output > 2;
  };
  return gemm.type == ElementType::F32 && sweep.groups == 1 && fits(sweep.height) &&
         fits(sweep.width) &&
         std::min(sweep.channels, sweep.outputChannels) >= shortcuts::kLeastWinogradChannels &&
         Tiling(sweep.batch, sweep.height.output, sweep.width.output).count >= leastTiles;
}

/// Sets `filter` from the shares of its planes. Returns the elements in which the terms cancel so
/// nearly that what is left may be only their rounding errors.
std::vector<int64_t> toFilter(InstructionSet set, std::span<const Planes> shares,
                              std::span<float> filter) {
  // The errors are a few times 2^-24. Of random elements, one in 50,000 comes out below this.
  constexpr float leastCertain = 0x1p-17;
  int64_t size = std::ssize(filter) / kTaps;
  std::vector<int64_t> doubtful;
  simd::run(set, [&]<int bytes>() DTF_INLINE {
    simd::forEachVector<float, bytes>(0, size, [&]<typename V>(int64_t at) DTF_INLINE {
      V sums[kPlanes] = {}, magnitudes[kPlanes] = {}, bounds[kTaps];
#pragma unroll
      for (int i = 0; i < kPlanes; ++i) {
        for (const Planes &planes : shares) {
          V share = load<V>(planes.first + (i * planes.stride) + at);
          sums[i] += share;
          magnitudes[i] += __builtin_elementwise_abs(share);
        }
      }
      transform<V, 4, 3>(
          kToFilterTerms, [&](int i) DTF_INLINE { return magnitudes[i]; },
          [&](int i, V terms) DTF_INLINE { bounds[i] = terms * leastCertain; });
      transform<V, 4, 3>(
          kToFilter, [&](int i) DTF_INLINE { return sums[i]; },
          [&](int i, V value) DTF_INLINE {
            store(&filter[(i * size) + at], value);
            auto isDoubtful = __builtin_elementwise_abs(value) < bounds[i];
            if (__builtin_reduce_or(isDoubtful) != 0) [[unlikely]]
              for (int lane = 0; lane < static_cast<int>(sizeof(V) / sizeof(float)); ++lane)
                if (isDoubtful[lane])
                  doubtful.push_back((i * size) + at + lane);
          });
    });
  });
  return doubtful;
}

/// Sets `sums` to the planes of the filter's gradient from some of the tiles.
Status sumOverTiles(const Gemm &gemm, const Squares &image, const Squares &gradient, Range tiles,
                    const Planes &sums) {
  constexpr int64_t blockTiles = 64;
  DTF_ASSIGN(Planes left, Planes::allocate(blockTiles, image.channels));
  DTF_ASSIGN(Planes right, Planes::allocate(blockTiles, gradient.channels));
  DTF_ASSIGN(Tensor zeros,
             Tensor::allocate(ElementType::F32, {std::max(image.channels, gradient.channels)}));
  std::ranges::fill(zeros.values<float>(), 0.0F);
  for (int64_t first = tiles.begin; first < tiles.end; first += blockTiles) {
    Range block{first, std::min(first + blockTiles, tiles.end)};
    toPlanes<4>(gemm.set, kFromImage, image, block, zeros.values<float>().data(), left);
    toPlanes<2>(gemm.set, kFromOutput, gradient, block, zeros.values<float>().data(), right);
    for (int64_t plane = 0; plane < kPlanes; ++plane) {
      Product product{left.bytes(plane),
                      AccessPattern::line(image.channels, 1),
                      AccessPattern::line(block.size(), image.channels),
                      right.bytes(plane),
                      AccessPattern::line(block.size(), gradient.channels),
                      gradient.channels,
                      1,
                      sums.bytes(plane),
                      AccessPattern::line(image.channels, gradient.channels)};
      product.accumulates = first > tiles.begin;
      DTF_TRY(
          gemm.multiply(product, {0, image.channels}, {0, gradient.channels}, {0, block.size()}));
    }
  }
  return {};
}

} // namespace

Result<bool> convolve(const Call &call, const Gemm &gemm, const Sweep &sweep,
                      const SteadyWeights &weights, const Epilogue &epilogue) {
  if (call.input(1).packing() || epilogue.toResidual != 0 || !pays(gemm, sweep) ||
      !weights.satisfy(call,
                       [&] { return hidesErrors(gemm.set, call.input(1), /*isBackward=*/false); }))
    return false;
  return Pass(call, gemm, false, sweep.height.before, sweep.width.before).run(&weights, epilogue);
}

Result<bool> imageGradient(const Call &call, const Gemm &gemm, const Sweep &sweep) {
  if (!pays(gemm, sweep) || !hidesErrors(gemm.set, call.input(1), /*isBackward=*/true))
    return false;
  return Pass(call, gemm, true, 2 - sweep.height.before, 2 - sweep.width.before).run(nullptr, {});
}

Result<bool> filterGradient(const Call &call, const Gemm &gemm, const Sweep &sweep) {
  if (!pays(gemm, sweep))
    return false;
  Tiling tiling(sweep.batch, sweep.height.output, sweep.width.output);
  Squares image(call.input(0), tiling, sweep.height.before, sweep.width.before);
  Squares gradient(call.input(1), tiling, 0, 0);
  int64_t size = image.channels * gradient.channels;

  // Each share has sums of its own, so there must not be many for few tiles.
  constexpr int64_t tilesPerShare = 128;
  int64_t threads =
      threadsFor(call, costOfProducts(static_cast<double>(tiling.count * kPlanes * size)));
  int64_t shares =
      threads == 1 ? 1 : std::clamp<int64_t>(tiling.count / tilesPerShare, 2, 2 * threads);
  std::vector<Planes> sums;
  for (int64_t share = 0; share < shares; ++share) {
    DTF_ASSIGN(sums.emplace_back(), Planes::allocate(1, size));
  }
  DTF_TRY(forEachPart(call, shares, shares > 1, [&](int64_t share) {
    return sumOverTiles(gemm, image, gradient,
                        {tiling.count * share / shares, tiling.count * (share + 1) / shares},
                        sums[share]);
  }));

  std::span<float> filter = call.output(0).values<float>();
  std::vector<int64_t> doubtful = toFilter(gemm.set, sums, filter);
  bool isFinite = true;
  for (float value : filter)
    isFinite &= std::isfinite(value);
  if (!isFinite)
    return false;
  return sumDirectly(call, sweep, doubtful);
}

} // namespace dtf::winograd
