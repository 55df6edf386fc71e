#include "dtf/Support/Window.h"

#include <algorithm>

namespace dtf {

/// No product of two such sizes overflows.
static constexpr int64_t kMaxSize = INT32_MAX;

std::pair<int64_t, int64_t> Slide::tapsInside(int64_t position) const {
  auto tapsBefore = [&](int64_t limit) {
    int64_t distance = limit - at(position, 0);
    return std::clamp<int64_t>(dilation == 1 ? distance : (distance + dilation - 1) / dilation, 0,
                               taps);
  };
  return {tapsBefore(0), tapsBefore(input)};
}

Shape Window::encode() const {
  return {size[0],    size[1],    strides[0], strides[1], dilations[0], dilations[1],
          padding[0], padding[1], padding[2], padding[3], isSame};
}

Result<Window> Window::decode(std::span<const int64_t> n) {
  if (n.size() != Window().encode().size())
    return Status(StatusCode::DataLoss, "a window has ", Window().encode().size(), " numbers");
  Window window{{n[0], n[1]}, {n[2], n[3]}, {n[4], n[5]}, {n[6], n[7], n[8], n[9]}, n[10] != 0};
  DTF_TRY(window.check());
  return window;
}

Status Window::check() const {
  auto within = [](std::span<const int64_t> values, int64_t least, const char *what) {
    if (std::ranges::min(values) >= least && std::ranges::max(values) <= kMaxSize)
      return Status();
    return invalidArgument("a window's ", what, " must be from ", least, " to ", kMaxSize,
                           ", not [", strJoin(values), "]");
  };
  DTF_TRY(within(size, 1, "size"));
  DTF_TRY(within(strides, 1, "strides"));
  DTF_TRY(within(dilations, 1, "dilations"));
  return within(padding, 0, "padding");
}

Result<Slide> Window::along(size_t axis, int64_t input, int64_t taps) const {
  if (taps < 1 || taps > kMaxSize)
    return invalidArgument("a filter cannot have size ", taps);
  Slide slide{input, 0, taps, strides[axis], dilations[axis], padding[2 * axis]};
  int64_t span = ((taps - 1) * slide.dilation) + 1;
  if (isSame) {
    slide.output = (input + slide.stride - 1) / slide.stride;
    slide.before = std::max<int64_t>(((slide.output - 1) * slide.stride) + span - input, 0) / 2;
    return slide;
  }
  int64_t padded = input + slide.before + padding[(2 * axis) + 1];
  slide.output = (padded - span + slide.stride) / slide.stride;
  if (slide.output < 0)
    return invalidArgument("a window of size ", span, " does not fit an image of size ", padded);
  return slide;
}

static Result<Sweep> sweepOver(const Window &window, const Shape &image, int64_t filterHeight,
                               int64_t filterWidth) {
  if (!checkedProduct(image))
    return invalidArgument("[", strJoin(image), "] is not a possible shape");
  DTF_ASSIGN(Slide height, window.along(0, image[1], filterHeight));
  DTF_ASSIGN(Slide width, window.along(1, image[2], filterWidth));
  return Sweep{image[0], height, width, image[3], image[3], image[3]};
}

Result<Sweep> Sweep::ofPool(const Window &window, const Shape &image) {
  return sweepOver(window, image, window.size[0], window.size[1]);
}

Result<Sweep> Sweep::ofConvolution(const Window &window, const Shape &image, const Shape &filter) {
  DTF_ASSIGN(Sweep sweep, sweepOver(window, image, filter[0], filter[1]));
  sweep.outputChannels = filter[3];
  sweep.groups = filter[2] > 0 ? std::max<int64_t>(image[3] / filter[2], 1) : 1;
  if (!checkedProduct(filter) || sweep.groups * filter[2] != image[3] ||
      filter[3] % sweep.groups != 0)
    return invalidArgument("the channels of the filter ", formatShape(filter),
                           " do not fit those of the image ", formatShape(image));
  return sweep;
}

Status Sweep::checkOutput(const Shape &shape) const {
  if (shape == outputShape())
    return {};
  return invalidArgument("an image of shape ", formatShape(inputShape()), " gives ",
                         formatShape(outputShape()), ", but the gradient has ", formatShape(shape));
}

} // namespace dtf
