// The geometry of convolutions and pools, on which the compiler and the kernels agree.

#ifndef DTF_SUPPORT_WINDOW_H
#define DTF_SUPPORT_WINDOW_H

#include "dtf/Support/Tensor.h"

#include <array>

namespace dtf {

/// How a window moves along one axis. At output `o`, tap `t` sees the input `at(o, t)`, which is
/// padding unless it is in [0, input).
struct Slide {
  int64_t at(int64_t position, int64_t tap) const {
    return (position * stride) + (tap * dilation) - before;
  }
  /// The first tap at `position` that sees the input, and the one after the last.
  std::pair<int64_t, int64_t> tapsInside(int64_t position) const;

  int64_t input, output, taps, stride, dilation, before;
};

/// A window over the height and the width of images, which are [batch, height, width, channels].
struct Window {
  /// As an instruction's attribute.
  Shape encode() const;
  static Result<Window> decode(std::span<const int64_t> numbers);
  Status check() const;
  Result<Slide> along(size_t axis, int64_t input, int64_t taps) const;
  bool operator==(const Window &) const = default;

  /// For a pool. A convolution's is that of its filter.
  std::array<int64_t, 2> size{1, 1};
  std::array<int64_t, 2> strides{1, 1}, dilations{1, 1};
  /// Top, bottom, left and right.
  std::array<int64_t, 4> padding{};
  /// Pads just enough for `ceil(input / stride)` outputs, with the odd one at the end.
  bool isSame = false;
};

/// All the sizes of a convolution or a pool.
struct Sweep {
  /// The filter is [height, width, channels / groups, output channels].
  static Result<Sweep> ofConvolution(const Window &window, const Shape &image, const Shape &filter);
  static Result<Sweep> ofPool(const Window &window, const Shape &image);

  Shape inputShape() const { return {batch, height.input, width.input, channels}; }
  Shape outputShape() const { return {batch, height.output, width.output, outputChannels}; }
  /// For a gradient: fails unless `shape` is the output's.
  Status checkOutput(const Shape &shape) const;

  int64_t batch;
  Slide height, width;
  int64_t channels, outputChannels, groups;
};

} // namespace dtf

#endif // DTF_SUPPORT_WINDOW_H
