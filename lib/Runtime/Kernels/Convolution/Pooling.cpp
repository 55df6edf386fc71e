#include "../Elements.h"
#include "../Kernels.h"
#include "Channelwise.h"

#include <limits>

namespace dtf {
namespace {

using simd::load;
using simd::store;

template <typename T, int bytes>
DTF_INLINE inline void poolLines(const Sweep &sweep, Range lines, Reduction reduction,
                                 const T *image, T *output) {
  int64_t channels = sweep.channels;
  int64_t step = sweep.width.stride * channels;
  forEachPosition<4>(sweep, lines, [&]<int count>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(0, channels, [&]<typename V>(int64_t channel) DTF_INLINE {
      auto reduce = [&](T start, auto combine, auto finish) DTF_INLINE {
        V totals[count];
#pragma unroll
        for (V &total : totals)
          total = start;
        position.forEachTap([&](int64_t, int64_t pixel) DTF_INLINE {
#pragma unroll
          for (int i = 0; i < count; ++i)
            totals[i] = combine(totals[i], load<V>(image + pixel + (i * step) + channel));
        });
#pragma unroll
        for (int i = 0; i < count; ++i)
          store(output + position.output + (i * channels) + channel, finish(totals[i]));
      };
      if (reduction == Reduction::Max) {
        // As in TensorFlow, a NaN is passed over, and the result is never minus infinity.
        reduce(
            std::numeric_limits<T>::lowest(),
            [](V most, V x) DTF_INLINE { return x > most ? x : most; },
            [](V most) DTF_INLINE { return most; });
      } else if constexpr (std::is_floating_point_v<T>) {
        auto divisor = static_cast<T>(reduction == Reduction::Mean ? position.count() : 1);
        reduce(
            0, [](V sum, V x) DTF_INLINE { return sum + x; },
            [&](V sum) DTF_INLINE { return sum / divisor; });
      }
    });
  });
}

/// Calls `visit` with each tap's pixel, and the lanes in which `guide` has its first maximum there.
template <typename V, typename T, typename Visitor>
DTF_INLINE inline void forEachWinner(const Position &position, const T *guide,
                                     const Visitor &visit) {
  if (position.count() == 0)
    return;
  using Mask = decltype(V() < V());
  V most = load<V>(guide + position.corner);
  Mask winner = 0;
  Mask number = 0;
  position.forEachTap([&](int64_t, int64_t pixel) DTF_INLINE {
    V x = load<V>(guide + pixel);
    winner = x > most ? number : winner;
    most = x > most ? x : most;
    number += 1;
  });
  position.forEachTap([&](int64_t, int64_t pixel) DTF_INLINE {
    visit(pixel, winner == 0);
    winner -= 1;
  });
}

template <typename T, int bytes>
DTF_INLINE inline void pickLines(const Sweep &sweep, Range lines, const T *image, const T *guide,
                                 T *output) {
  forEachPosition<1>(sweep, lines, [&]<int>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(0, sweep.channels, [&]<typename V>(int64_t channel) DTF_INLINE {
      V picked = {};
      forEachWinner<V>(position, guide + channel, [&](int64_t pixel, auto wins) DTF_INLINE {
        picked = wins ? load<V>(image + pixel + channel) : picked;
      });
      store(output + position.output + channel, picked);
    });
  });
}

template <typename T, int bytes>
DTF_INLINE inline void unpoolLines(const Sweep &sweep, Range lines, Range channels,
                                   Reduction reduction, const T *output, const T *guide, T *image) {
  forEachPosition<1>(sweep, lines, [&]<int>(const Position &position) DTF_INLINE {
    simd::forEachVector<T, bytes>(
        channels.begin, channels.end, [&]<typename V>(int64_t channel) DTF_INLINE {
          V gradient = load<V>(output + position.output + channel);
          auto add = [&](int64_t pixel, V share) DTF_INLINE {
            store(image + pixel + channel, load<V>(image + pixel + channel) + share);
          };
          if (reduction == Reduction::Max) {
            forEachWinner<V>(position, guide + channel, [&](int64_t pixel, auto wins) DTF_INLINE {
              add(pixel, wins ? gradient : V());
            });
          } else if constexpr (std::is_floating_point_v<T>) {
            gradient /= static_cast<T>(reduction == Reduction::Mean ? position.count() : 1);
            position.forEachTap([&](int64_t, int64_t pixel) DTF_INLINE { add(pixel, gradient); });
          }
        });
  });
}

/// The usual max pool has squares of 2 by 2 that just cover the image.
bool halves(const Slide &slide) {
  return slide.taps == 2 && slide.stride == 2 && slide.dilation == 1 && slide.before == 0 &&
         slide.input == 2 * slide.output;
}

/// Its gradient then writes each pixel once, with no zeroing before.
template <typename T, int bytes>
DTF_INLINE inline void unpoolSquares(const Sweep &sweep, Range lines, const T *output,
                                     const T *guide, T *image) {
  int64_t channels = sweep.channels;
  int64_t across = sweep.width.output;
  int64_t rowSize = 2 * across * channels;
  for (int64_t line = lines.begin; line < lines.end; ++line)
    for (int64_t column = 0; column < across; ++column)
      simd::forEachVector<T, bytes>(0, channels, [&]<typename V>(int64_t channel) DTF_INLINE {
        Position square{.rows = {0, 2},
                        .columns = {0, 2},
                        .rowStep = rowSize,
                        .columnStep = channels,
                        .corner = (2 * ((line * rowSize) + (column * channels))) + channel};
        V gradient = load<V>(output + (((line * across) + column) * channels) + channel);
        forEachWinner<V>(square, guide, [&](int64_t pixel, auto wins) DTF_INLINE {
          store(image + pixel, wins ? gradient : V());
        });
      });
}

class PoolKernel : public Kernel {
public:
  PoolKernel(const Window &window, Reduction reduction, bool isGradient)
      : window(window), reduction(reduction), isGradient(isGradient) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    Result<Sweep> sweep = sweepOf(call);
    return sweep.ok() ? costOf(*sweep) : 0;
  }

private:
  bool hasGuide(const Call &call) const {
    return reduction == Reduction::Max && call.numInputs() > 1;
  }

  Result<Sweep> sweepOf(const Call &call) const {
    return Sweep::ofPool(window, isGradient ? call.outputShapeFrom(hasGuide(call) ? 2 : 1)
                                            : call.input(0).shape());
  }

  Status run(const Call &call) const {
    DTF_ASSIGN(Sweep sweep, sweepOf(call));
    if (hasGuide(call) && call.input(1).shape() != sweep.inputShape())
      return invalidArgument("the images ", formatShape(sweep.inputShape()), " and ",
                             formatShape(call.input(1).shape()), " differ in shape");
    if (isGradient)
      DTF_TRY(sweep.checkOutput(call.input(0).shape()));
    DTF_TRY(call.allocateOutput(0, isGradient ? sweep.inputShape() : sweep.outputShape()));
    if (call.output(0).size() == 0)
      return {};
    if (ElementType type = call.input(0).type(); sizeOf(type) > 1)
      visitWide(type, [&]<typename T>(T) { compute<T>(call, sweep); });
    else if (isGradient || hasGuide(call) || reduction != Reduction::Max)
      return Status(StatusCode::DataLoss, "the program is damaged: bytes have only a max pool");
    else
      type == ElementType::I8 ? pool<int8_t>(call, sweep) : pool<uint8_t>(call, sweep);
    return {};
  }

  template <typename T>
  void pool(const Call &call, const Sweep &sweep) const {
    const T *input = call.input(0).values<T>().data();
    T *result = call.output(0).values<T>().data();
    call.parallelFor(sweep.batch * sweep.height.output, costOf(sweep),
                     [&](int64_t begin, int64_t end) {
                       simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
                         poolLines<T, bytes>(sweep, {begin, end}, reduction, input, result);
                       });
                     });
  }

  template <typename T>
  void compute(const Call &call, const Sweep &sweep) const {
    const T *input = call.input(0).values<T>().data();
    const T *guide = hasGuide(call) ? call.input(1).values<T>().data() : nullptr;
    T *result = call.output(0).values<T>().data();
    if (isGradient && guide && halves(sweep.height) && halves(sweep.width))
      return call.parallelFor(
          sweep.batch * sweep.height.output, costOf(sweep), [&](int64_t begin, int64_t end) {
            simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
              unpoolSquares<T, bytes>(sweep, {begin, end}, input, guide, result);
            });
          });
    if (isGradient)
      return spreadOverImages(call, sweep, [&](Range lines, Range channels) {
        simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
          unpoolLines<T, bytes>(sweep, lines, channels, reduction, input, guide, result);
        });
      });
    if (!guide)
      return pool<T>(call, sweep);
    call.parallelFor(sweep.batch * sweep.height.output, costOf(sweep),
                     [&](int64_t begin, int64_t end) {
                       pickLines<T, 16>(sweep, {begin, end}, input, guide, result);
                     });
  }

  Window window;
  Reduction reduction;
  bool isGradient;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Pool &attributes) {
  return KernelPointer(
      std::make_shared<PoolKernel>(attributes.window, attributes.reduction, /*isGradient=*/false));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Unpool &attributes) {
  return KernelPointer(
      std::make_shared<PoolKernel>(attributes.window, attributes.reduction, /*isGradient=*/true));
}

} // namespace dtf
