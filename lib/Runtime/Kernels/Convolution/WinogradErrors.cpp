#include "WinogradErrors.h"

#include "../Matmul/Gemm.h"
#include "../Simd.h"

namespace dtf::winograd {
namespace {

using simd::load;

/// Whether some pair of channels has both taps that are 0 and taps that are not.
bool hasZeroTaps(InstructionSet set, std::span<const float> filter) {
  int64_t size = std::ssize(filter) / kTaps;
  bool found = false;
  simd::run(set, [&]<int bytes>() DTF_INLINE {
    simd::forEachVector<float, bytes>(0, size, [&]<typename V>(int64_t at) DTF_INLINE {
      V least = __builtin_elementwise_abs(load<V>(&filter[at]));
      V sum = least;
#pragma unroll
      for (int tap = 1; tap < kTaps; ++tap) {
        V magnitude = __builtin_elementwise_abs(load<V>(&filter[(tap * size) + at]));
        least = magnitude < least ? magnitude : least;
        sum += magnitude;
      }
      found |= __builtin_reduce_or((least == 0) & (sum != 0)) != 0;
    });
  });
  return found;
}

/// Whether the taps of one channel of the result have one sign, so that the direct method cancels
/// nothing, and some are tiny beside their neighbours. They start at `first`.
bool hasFaintTaps(const float *first, const AccessPattern &sources, int64_t tapStride) {
  // Beside a neighbour this much larger, a tap's product still has four digits.
  constexpr float maxRatio = 256;
  bool hasPositive = false, hasNegative = false, isFaint = false;
  for (int64_t source = 0; source < sources.count(); ++source) {
    float least = INFINITY, most = 0;
    for (int tap = 0; tap < kTaps; ++tap) {
      float weight = first[sources.at(source) + (tap * tapStride)];
      hasPositive |= weight > 0;
      hasNegative |= weight < 0;
      least = std::min(least, std::abs(weight));
      most = std::max(most, std::abs(weight));
    }
    if (hasPositive && hasNegative)
      return false;
    isFaint |= least * maxRatio < most;
  }
  return isFaint;
}

/// For each channel, about how many of its pixels are not 0, by a sample.
std::vector<float> countNonzeros(InstructionSet set, const Tensor &images) {
  // A prime, so that the sample does not keep to a few columns.
  constexpr int64_t step = 11;
  std::span<const float> values = images.values<float>();
  std::vector<float> counts(images.shape()[3]);
  simd::run(set, [&, channels = std::ssize(counts),
                  totals = counts.data()]<int bytes>() DTF_INLINE {
    for (int64_t first = 0; first < std::ssize(values); first += step * channels)
      simd::forEachVector<float, bytes>(0, channels, [&]<typename V>(int64_t channel) DTF_INLINE {
        V more = load<V>(&values[first + channel]) != 0 ? V(step) : V(0);
        simd::store(totals + channel, load<V>(totals + channel) + more);
      });
  });
  return counts;
}

/// An element of the filter, by its number.
struct Element {
  Element(const Sweep &sweep, int64_t number)
      : tap(number / sweep.outputChannels / sweep.channels),
        channels{number / sweep.outputChannels % sweep.channels, number % sweep.outputChannels},
        number(number) {}

  int64_t tap;
  /// Of the image, and of the output.
  std::array<int64_t, 2> channels;
  int64_t number;
};

struct Pixel {
  int64_t item, row, column;
  float value;
};

/// For each of `channels`. They share one pass, since they share cache lines.
std::vector<std::vector<Pixel>> nonzeroPixels(const Tensor &images,
                                              std::span<const int64_t> channels) {
  const Shape &shape = images.shape();
  constexpr int64_t pixelsAhead = 48;
  const float *values = images.values<float>().data();
  std::vector<std::vector<Pixel>> pixels(channels.size());
  for (int64_t item = 0; item < shape[0]; ++item)
    for (int64_t row = 0; row < shape[1]; ++row)
      for (int64_t column = 0; column < shape[2]; ++column, values += shape[3])
        for (size_t i = 0; i < channels.size(); ++i) {
          // The stride is too long for the CPU to fetch far enough ahead by itself.
          __builtin_prefetch(values + (pixelsAhead * shape[3]) + channels[i]);
          if (float value = values[channels[i]]; value != 0) [[unlikely]]
            pixels[i].push_back({item, row, column, value});
        }
  return pixels;
}

/// The products of `pixels` with those of `images` that lie so far down and across from them.
float correlate(std::span<const Pixel> pixels, const Tensor &images, int64_t channel, int64_t down,
                int64_t across) {
  const Shape &shape = images.shape();
  std::span<const float> values = images.values<float>();
  double sum = 0;
  for (const Pixel &pixel : pixels) {
    int64_t row = pixel.row + down;
    int64_t column = pixel.column + across;
    if (row >= 0 && row < shape[1] && column >= 0 && column < shape[2])
      sum += pixel.value *
             values[((((pixel.item * shape[1]) + row) * shape[2] + column) * shape[3]) + channel];
  }
  return static_cast<float>(sum);
}

} // namespace

bool hidesErrors(InstructionSet set, const Tensor &filter, bool isBackward) {
  std::span<const float> taps = filter.values<float>();
  AccessPattern sources = AccessPattern::line(filter.shape()[2], filter.shape()[3]);
  AccessPattern targets = AccessPattern::line(filter.shape()[3], 1);
  if (isBackward)
    std::swap(sources, targets);
  for (int64_t target = 0; target < targets.count(); ++target)
    if (hasFaintTaps(&taps[targets.at(target)], sources, filter.size() / kTaps))
      return false;
  return !hasZeroTaps(set, taps);
}

bool sumDirectly(const Call &call, const Sweep &sweep, std::span<const int64_t> elements) {
  // A product here takes about as long as this many in the register tiles.
  constexpr int64_t slowness = 128;
  if (elements.empty())
    return true;
  // Exact zeros come in droves, from channels that are 0 in nearly all pixels, as after a ReLU. So
  // each element is summed over the other pixels of the sparser of its two channels.
  std::array counts{countNonzeros(call.instructionSet(), call.input(0)),
                    countNonzeros(call.instructionSet(), call.input(1))};
  std::array<std::vector<std::vector<Element>>, 2> bySide;
  std::array<std::vector<int64_t>, 2> channels;
  std::span<float> filter = call.output(0).values<float>();
  int64_t positions = call.input(1).size() / sweep.outputChannels;
  int64_t products = 0;
  for (size_t side : {0, 1})
    bySide[side].resize(counts[side].size());
  for (int64_t number : elements) {
    Element element(sweep, number);
    size_t side = counts[0][element.channels[0]] < counts[1][element.channels[1]] ? 0 : 1;
    int64_t channel = element.channels[side];
    if (bySide[side][channel].empty()) {
      channels[side].push_back(channel);
      products += positions;
    }
    bySide[side][channel].push_back(element);
    products += static_cast<int64_t>(counts[side][channel]);
  }
  if (products * slowness > positions * std::ssize(filter))
    return false;

  for (size_t side : {0, 1}) {
    int64_t direction = side == 0 ? -1 : 1;
    auto sumSome = [&](int64_t begin, int64_t end) {
      auto some = std::span(channels[side]).subspan(begin, end - begin);
      std::vector<std::vector<Pixel>> pixels = nonzeroPixels(call.input(side), some);
      for (size_t i = 0; i < some.size(); ++i)
        for (const Element &element : bySide[side][some[i]])
          filter[element.number] =
              correlate(pixels[i], call.input(1 - side), element.channels[1 - side],
                        direction * sweep.height.at(0, element.tap / 3),
                        direction * sweep.width.at(0, element.tap % 3));
    };
    if (!channels[side].empty())
      call.parallelFor(std::ssize(channels[side]), 2 * products, sumSome);
  }
  return true;
}

} // namespace dtf::winograd
