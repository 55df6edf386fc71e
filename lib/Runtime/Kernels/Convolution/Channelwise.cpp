#include "Channelwise.h"

#include "../Elements.h"

#include "dtf/Runtime/Step.h"

namespace dtf {

using simd::load;
using simd::store;

/// Neighbouring outputs share the loads of the filter, and hide each other's latency.
static constexpr int kGroup = 4;

void spreadOverImages(const Call &call, const Sweep &sweep,
                      absl::FunctionRef<void(Range, Range)> body) {
  // No two threads should write to one cache line.
  constexpr int64_t channelMultiple = 16;
  int64_t shares = divideUp(call.step().pool().intraOpThreads(), sweep.batch);
  int64_t width = divideUp(divideUp(sweep.channels, shares), channelMultiple) * channelMultiple;
  shares = divideUp(sweep.channels, width);
  const Tensor &images = call.output(0);
  size_t imageBytes = images.byteSize() / sweep.batch;
  if (shares > 1)
    std::memset(images.data(), 0, images.byteSize());
  call.parallelFor(sweep.batch * shares, costOf(sweep), [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      int64_t image = part / shares;
      int64_t channel = part % shares * width;
      if (shares == 1)
        std::memset(images.data() + (image * imageBytes), 0, imageBytes);
      body({image * sweep.height.output, (image + 1) * sweep.height.output},
           {channel, std::min(channel + width, sweep.channels)});
    }
  });
}

template <typename T, int bytes>
DTF_INLINE static inline void convolveLines(const Sweep &sweep, Range lines, const T *image,
                                            const T *filter, T *output, const Epilogue &epilogue) {
  int64_t channels = sweep.channels;
  int64_t step = sweep.width.stride * channels;
  forEachPosition<kGroup>(sweep, lines, [&]<int count>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(0, channels, [&]<typename V>(int64_t channel) DTF_INLINE {
      V sums[count] = {};
      position.forEachTap([&](int64_t tap, int64_t pixel) DTF_INLINE {
        V weight = load<V>(filter + (tap * channels) + channel);
#pragma unroll
        for (int i = 0; i < count; ++i)
          sums[i] += load<V>(image + pixel + (i * step) + channel) * weight;
      });
#pragma unroll
      for (int i = 0; i < count; ++i) {
        T *target = output + position.output + (i * channels) + channel;
        store(target, epilogue.apply<T>(sums[i], channel, target));
      }
    });
  });
}

template <typename T, int bytes>
DTF_INLINE static inline void spreadLines(const Sweep &sweep, Range lines, Range part,
                                          const T *output, const T *filter, T *image) {
  int64_t channels = sweep.channels;
  int64_t step = sweep.width.stride * channels;
  forEachPosition<kGroup>(sweep, lines, [&]<int count>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(
        part.begin, part.end, [&]<typename V>(int64_t channel) DTF_INLINE {
          V gradients[count];
#pragma unroll
          for (int i = 0; i < count; ++i)
            gradients[i] = load<V>(output + position.output + (i * channels) + channel);
          position.forEachTap([&](int64_t tap, int64_t pixel) DTF_INLINE {
            V weight = load<V>(filter + (tap * channels) + channel);
#pragma unroll
            for (int i = 0; i < count; ++i) {
              T *target = image + pixel + (i * step) + channel;
              store(target, load<V>(target) + (gradients[i] * weight));
            }
          });
        });
  });
}

template <typename T, int bytes>
DTF_INLINE static inline void correlateLines(const Sweep &sweep, Range lines, const T *image,
                                             const T *output, T *filter) {
  int64_t channels = sweep.channels;
  int64_t step = sweep.width.stride * channels;
  forEachPosition<kGroup>(sweep, lines, [&]<int count>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(0, channels, [&]<typename V>(int64_t channel) DTF_INLINE {
      V gradients[count];
#pragma unroll
      for (int i = 0; i < count; ++i)
        gradients[i] = load<V>(output + position.output + (i * channels) + channel);
      position.forEachTap([&](int64_t tap, int64_t pixel) DTF_INLINE {
        V sum = {};
#pragma unroll
        for (int i = 0; i < count; ++i)
          sum += load<V>(image + pixel + (i * step) + channel) * gradients[i];
        T *target = filter + (tap * channels) + channel;
        store(target, load<V>(target) + sum);
      });
    });
  });
}

/// Calls `body.operator()<T, bytes>` with the two inputs.
template <typename Body>
static void withInputs(const Call &call, const Body &body) {
  visitFloat(call.input(0).type(), [&]<typename T>(T) {
    simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
      body.template operator()<T, bytes>(call.input(0).values<T>().data(),
                                         call.input(1).values<T>().data());
    });
  });
}

Status depthwise(const Call &call, const Sweep &sweep, const Epilogue &epilogue) {
  if (slideAlongLines(call, sweep, epilogue))
    return {};
  call.parallelFor(
      sweep.batch * sweep.height.output, costOf(sweep), [&](int64_t begin, int64_t end) {
        withInputs(call, [&]<typename T, int bytes>(const T *image, const T *filter) DTF_INLINE {
          convolveLines<T, bytes>(sweep, {begin, end}, image, filter,
                                  call.output(0).values<T>().data(), epilogue);
        });
      });
  return {};
}

Status depthwiseTransposed(const Call &call, const Sweep &sweep) {
  spreadOverImages(call, sweep, [&](Range lines, Range channels) {
    withInputs(call, [&]<typename T, int bytes>(const T *output, const T *filter) DTF_INLINE {
      spreadLines<T, bytes>(sweep, lines, channels, output, filter,
                            call.output(0).values<T>().data());
    });
  });
  return {};
}

Status depthwiseFilter(const Call &call, const Sweep &sweep) {
  // Each share of the lines has sums of its own, which also keeps the rounding errors small.
  const Tensor &filter = call.output(0);
  int64_t lines = sweep.batch * sweep.height.output;
  int64_t shares = std::clamp<int64_t>(costOf(sweep) / kHandOverCost, 1, 64);
  int64_t shareSize = divideUp(filter.size(), 16) * 16;
  DTF_ASSIGN(Tensor sums, Tensor::allocate(filter.type(), {shares, shareSize}));
  std::memset(sums.data(), 0, sums.byteSize());
  call.parallelFor(shares, costOf(sweep), [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share)
      withInputs(call, [&]<typename T, int bytes>(const T *image, const T *output) DTF_INLINE {
        correlateLines<T, bytes>(sweep, {lines * share / shares, lines * (share + 1) / shares},
                                 image, output, &sums.values<T>()[share * shareSize]);
      });
  });
  for (int64_t share = 0; share < shares; ++share)
    combineElements(share == 0 ? Combining::Replace : Combining::Add, filter.type(), filter.data(),
                    sums.data() + (share * shareSize * sizeOf(filter.type())), filter.size());
  return {};
}

} // namespace dtf
