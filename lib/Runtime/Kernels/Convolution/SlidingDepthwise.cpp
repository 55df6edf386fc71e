// Depthwise convolutions in f32 with the usual widths and strides. A run of neighbouring outputs
// and a row of the filter stay in registers, so each pixel that is loaded serves several sums.

#include "../Matmul/Prefetch.h"
#include "Channelwise.h"

namespace dtf {
namespace {

using simd::load;

/// With the widest filter's row and a pixel, these sums fill 16 registers.
constexpr int kRun = 8;
constexpr int64_t kRunsAhead = 2;

/// A run goes through its pixels in strides that the CPU's own prefetcher cannot follow.
template <int vectors, int lanes>
DTF_INLINE inline void fetch(const float *elements, int64_t first) {
  constexpr int perLine = kCacheLine / sizeof(float);
#pragma unroll
  for (int i = 0; i < vectors * lanes; i += perLine)
    __builtin_prefetch(elements + first + i);
}

struct Sliding {
  /// Some output lines, which are numbered through the batch.
  template <typename V, int taps, int stride>
  DTF_INLINE void convolve(Range lines) const {
    constexpr int64_t lanes = sizeof(V) / sizeof(float);
    const Slide &down = sweep.height, &across = sweep.width;
    int64_t channels = sweep.channels, rowSize = across.input * channels;
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      int64_t row = line % down.output;
      auto [firstTap, endTap] = down.tapsInside(row);
      int64_t start = ((line / down.output * down.input) + down.at(row, firstTap)) * rowSize;
      for (int64_t column = 0; column < across.output; column += kRun) {
        int64_t left = across.at(column, 0);
        int64_t first = ((line * across.output) + column) * channels;
        Range inside{-left, across.input - left};
        for (int64_t next = 0; next < channels; next += lanes) {
          // The last vector overlaps the one before.
          int64_t channel = std::min(next, channels - lanes);
          // Each vector of channels fetches its share of what a later run is the first to touch.
          int64_t share = (kRunsAhead * kRun * channels) + (next * kRun);
          for (int64_t fresh = 1; fresh <= stride; ++fresh)
            fetch<kRun * stride, lanes>(image, start + ((endTap - firstTap - fresh) * rowSize) +
                                                   ((left + taps) * channels) + (share * stride));
          fetch<kRun, lanes>(output, first + share);
          V sums[kRun] = {};
          int64_t corner = start + (left * channels) + channel;
          for (int64_t tap = firstTap; tap < endTap; ++tap, corner += down.dilation * rowSize)
            addRow<taps, stride>(sums, corner, (tap * taps * channels) + channel, channels, inside);
          finish(sums, std::min<int64_t>(kRun, across.output - column), first + channel, channel,
                 channels);
        }
      }
    }
  }

  /// Of the pixels from `corner` on, only those `inside` exist.
  template <int taps, int stride, typename V>
  DTF_INLINE void addRow(V (&sums)[kRun], int64_t corner, int64_t firstWeight, int64_t channels,
                         Range inside) const {
    constexpr int pixels = ((kRun - 1) * stride) + taps;
    V weights[taps];
#pragma unroll
    for (int tap = 0; tap < taps; ++tap)
      weights[tap] = load<V>(filter + firstWeight + (tap * channels));
    auto addAll = [&](auto exists) DTF_INLINE {
#pragma unroll
      for (int pixel = 0; pixel < pixels; ++pixel) {
        if (!exists(pixel))
          continue;
        V x = load<V>(image + (corner + (pixel * channels)));
#pragma unroll
        for (int i = 0; i < kRun; ++i)
          if (int tap = pixel - (i * stride); tap >= 0 && tap < taps)
            sums[i] += x * weights[tap];
      }
    };
    if (inside.begin <= 0 && inside.end >= pixels)
      addAll([](int) DTF_INLINE { return true; });
    else
      addAll([&](int pixel) DTF_INLINE { return pixel >= inside.begin && pixel < inside.end; });
  }

  template <typename V>
  DTF_INLINE void finish(V (&sums)[kRun], int64_t count, int64_t first, int64_t channel,
                         int64_t channels) const {
    if (bias) {
      V factor = scale ? load<V>(scale + channel) : V(1), shift = load<V>(bias + channel);
#pragma unroll
      for (V &sum : sums) {
        sum = (sum * factor) + shift;
        sum = sum < low ? V(low) : sum;
        sum = sum > high ? V(high) : sum;
      }
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      if (i < count)
        simd::store(output + first + (i * channels), sums[i]);
  }

  Sweep sweep;
  const float *image, *filter, *scale, *bias;
  float low, high;
  float *output;
};

template <int taps, int stride>
void slide(const Call &call, const Sliding &sliding) {
  const Sweep &sweep = sliding.sweep;
  call.parallelFor(
      sweep.batch * sweep.height.output, costOf(sweep), [&](int64_t begin, int64_t end) {
        simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
          // A copy is known not to change as the output is stored.
          const Sliding own = sliding;
          own.convolve<simd::Vector<float, bytes / sizeof(float)>, taps, stride>({begin, end});
        });
      });
}

} // namespace

bool slideAlongLines(const Call &call, const Sweep &sweep, const Epilogue &epilogue) {
  const Slide &across = sweep.width;
  if (call.input(0).type() != ElementType::F32 || across.dilation != 1 || across.stride > 2 ||
      sweep.channels * 4 < vectorBytesOf(call.instructionSet()))
    return false;
  Sliding sliding{sweep,
                  call.input(0).values<float>().data(),
                  call.input(1).values<float>().data(),
                  reinterpret_cast<const float *>(epilogue.scale),
                  reinterpret_cast<const float *>(epilogue.bias),
                  static_cast<float>(epilogue.low),
                  static_cast<float>(epilogue.high),
                  call.output(0).values<float>().data()};
  auto slideIf = [&]<int taps>() {
    if (across.taps == taps)
      across.stride == 1 ? slide<taps, 1>(call, sliding) : slide<taps, 2>(call, sliding);
    return across.taps == taps;
  };
  return slideIf.operator()<3>() || slideIf.operator()<5>() || slideIf.operator()<7>();
}

} // namespace dtf
