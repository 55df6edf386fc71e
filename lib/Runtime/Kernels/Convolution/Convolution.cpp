// A convolution and its two gradients are each a product whose rows or depth walk over an image.

#include "../Kernels.h"
#include "Channelwise.h"
#include "Winograd.h"

#include <cstring>
#include <numeric>

namespace dtf {
namespace {

/// A batch of images in which the rows and columns that are wanted all exist, as zeros if need be.
class Padded {
public:
  static Result<Padded> of(const Call &call, const Tensor &images, Range rows, Range columns) {
    const Shape &shape = images.shape();
    if (rows.begin >= 0 && rows.end <= shape[1] && columns.begin >= 0 && columns.end <= shape[2])
      return Padded(images, 0, 0);
    int64_t left = std::max<int64_t>(-columns.begin, 0);
    int64_t width = left + std::max(columns.end, shape[2]);
    DTF_ASSIGN(Tensor copy,
               Tensor::allocate(images.type(), {shape[0], rows.size(), width, shape[3]}));
    size_t pixel = shape[3] * sizeOf(images.type());
    call.parallelFor(shape[0] * rows.size(), copy.size(), [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        std::byte *to = copy.data() + (line * width * pixel);
        int64_t row = rows.begin + (line % rows.size());
        if (row < 0 || row >= shape[1]) {
          std::memset(to, 0, width * pixel);
          continue;
        }
        std::memset(to, 0, left * pixel);
        std::memcpy(to + (left * pixel),
                    images.data() + (((line / rows.size() * shape[1]) + row) * shape[2] * pixel),
                    shape[2] * pixel);
        std::memset(to + ((left + shape[2]) * pixel), 0, (width - left - shape[2]) * pixel);
      }
    });
    return Padded(copy, -rows.begin, left);
  }

  const std::byte *at(int64_t row, int64_t column, int64_t channel) const {
    return images.data() +
           ((((top + row) * rowStride) + ((left + column) * pixelStride) + channel) *
            static_cast<int64_t>(sizeOf(images.type())));
  }

  int64_t imageStride, rowStride, pixelStride;

private:
  Padded(const Tensor &images, int64_t top, int64_t left)
      : imageStride(sizeFrom(images.shape(), 1)), rowStride(sizeFrom(images.shape(), 2)),
        pixelStride(images.shape()[3]), images(images), top(top), left(left) {}

  Tensor images;
  int64_t top, left;
};

/// The inputs that any tap sees.
Range reachOf(const Slide &slide) {
  return {slide.at(0, 0), slide.at(slide.output - 1, slide.taps - 1) + 1};
}

/// An image as a matrix, with a row for each position of the window.
struct Patches {
  Patches(const Sweep &sweep, const Padded &image)
      : positions{{sweep.batch, sweep.height.output, sweep.width.output},
                  {image.imageStride, sweep.height.stride * image.rowStride,
                   sweep.width.stride * image.pixelStride}},
        taps{{sweep.height.taps, sweep.width.taps, sweep.channels / sweep.groups},
             {sweep.height.dilation * image.rowStride, sweep.width.dilation * image.pixelStride,
              1}} {}

  AccessPattern positions, taps;
};

/// The same loops as `like`, over the rows of a dense matrix.
AccessPattern denseLike(const AccessPattern &like, int64_t rowStride) {
  return {like.sizes,
          {like.sizes[1] * like.sizes[2] * rowStride, like.sizes[2] * rowStride, rowStride}};
}

/// With a stride, each tap reaches only every so many inputs. A phase is the inputs at one
/// remainder, which share their taps: for them, the transposed convolution is a plain one.
struct Phase {
  Phase(const Slide &slide, int64_t first)
      : inputs(divideUp(slide.input - first, slide.stride)),
        tapStep(slide.stride / std::gcd(slide.stride, slide.dilation)),
        outputStep(slide.dilation * tapStep / slide.stride) {
    while (firstTap < slide.taps && (first - slide.at(0, firstTap)) % slide.stride != 0)
      ++firstTap;
    taps = divideUp(slide.taps - firstTap, tapStep);
    firstOutput = taps > 0 ? (first - slide.at(0, firstTap)) / slide.stride : 0;
  }

  /// The outputs that any phase reads.
  static Range reachOf(const Slide &slide) {
    Range reach{0, slide.output};
    for (int64_t first = 0; first < std::min(slide.stride, slide.input); ++first)
      if (Phase phase(slide, first); phase.taps > 0)
        reach = {std::min(reach.begin, phase.firstOutput - ((phase.taps - 1) * phase.outputStep)),
                 std::max(reach.end, phase.firstOutput + phase.inputs)};
    return reach;
  }

  /// Its input `i` gets the output `firstOutput + i - t * outputStep` through its tap `t`.
  int64_t inputs, tapStep, outputStep, firstTap = 0, taps, firstOutput;
};

/// Which of the image, the filter and the output is computed from the other two.
enum class Unknown : uint8_t { Output, Image, Filter };

class ConvolutionKernel : public Kernel {
public:
  ConvolutionKernel(const KernelSetup &setup, Unknown unknown, const Window &window,
                    bool hasSteadyWeights = false, Epilogue bounds = {})
      : gemm(setup.instruction.outputs[0].type.element, setup.target.instructionSet),
        bounds(bounds), weights(hasSteadyWeights), window(window), unknown(unknown) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    Result<Sweep> sweep = sweepOf(call);
    if (!sweep.ok())
      return 0;
    int64_t outputs = checkedProduct(sweep->outputShape()).value_or(0);
    int64_t patch = sweep->height.taps * sweep->width.taps *
                    std::max<int64_t>(sweep->channels / sweep->groups, 4);
    return costOfProducts(static_cast<double>(outputs) * static_cast<double>(patch)) + outputs;
  }

private:
  Result<Sweep> sweepOf(const Call &call) const {
    return Sweep::ofConvolution(
        window, unknown == Unknown::Image ? call.outputShapeFrom(2) : call.input(0).shape(),
        unknown == Unknown::Filter ? call.outputShapeFrom(2) : call.input(1).shape());
  }

  bool isDepthwise(const Sweep &sweep) const {
    return isFloat(gemm.type) && sweep.groups == sweep.channels &&
           sweep.groups == sweep.outputChannels;
  }

  Status run(const Call &call) const {
    DTF_ASSIGN(Sweep sweep, sweepOf(call));
    if (unknown == Unknown::Output)
      return convolve(call, sweep);
    const Tensor &gradient = call.input(unknown == Unknown::Image ? 0 : 1);
    DTF_TRY(sweep.checkOutput(gradient.shape()));
    DTF_TRY(call.allocateOutput(0, call.outputShapeFrom(2)));
    if (gradient.size() == 0 || call.output(0).size() == 0) {
      std::memset(call.output(0).data(), 0, call.output(0).byteSize());
      return {};
    }
    if (unknown == Unknown::Image)
      return isDepthwise(sweep) ? depthwiseTransposed(call, sweep) : transposed(call, sweep);
    return isDepthwise(sweep) ? depthwiseFilter(call, sweep) : filterGradient(call, sweep);
  }

  Status convolve(const Call &call, const Sweep &sweep) const {
    DTF_TRY(call.allocateOutput(0, sweep.outputShape()));
    DTF_ASSIGN(Epilogue epilogue, epilogueOf(call, bounds));
    if (call.output(0).size() == 0)
      return {};
    if (isDepthwise(sweep) && epilogue.toResidual == 0)
      return depthwise(call, sweep, epilogue);
    DTF_ASSIGN(bool isDone, winograd::convolve(call, gemm, sweep, weights, epilogue));
    if (isDone)
      return {};
    DTF_ASSIGN(Padded image,
               Padded::of(call, call.input(0), reachOf(sweep.height), reachOf(sweep.width)));
    Patches patches(sweep, image);
    int64_t columns = sweep.outputChannels / sweep.groups;
    return weights.multiplyAll(call, gemm, sweep.groups, [&](int64_t group) {
      int64_t offset = group * columns * gemm.elementBytes;
      Product product{
          image.at(-sweep.height.before, -sweep.width.before, group * patches.taps.sizes[2]),
          patches.positions,
          patches.taps,
          call.input(1).data() + offset,
          denseLike(patches.taps, sweep.outputChannels),
          columns,
          1,
          call.output(0).data() + offset,
          AccessPattern::line(patches.positions.count(), sweep.outputChannels),
          epilogue};
      for (const std::byte **vector : {&product.epilogue.scale, &product.epilogue.bias})
        *vector += *vector ? offset : 0;
      product.mergeDepth();
      return product;
    });
  }

  Status filterGradient(const Call &call, const Sweep &sweep) const {
    DTF_ASSIGN(bool isDone, winograd::filterGradient(call, gemm, sweep));
    if (isDone)
      return {};
    DTF_ASSIGN(Padded image,
               Padded::of(call, call.input(0), reachOf(sweep.height), reachOf(sweep.width)));
    Patches patches(sweep, image);
    int64_t channels = patches.taps.sizes[2];
    int64_t columns = sweep.outputChannels / sweep.groups;
    AccessPattern rows = patches.taps;
    if (rows.strides[1] == channels)
      rows = {{1, rows.sizes[0], rows.sizes[1] * channels}, {0, rows.strides[0], 1}};
    return multiplyAll(call, gemm, sweep.groups, [&](int64_t group) {
      int64_t offset = group * columns * gemm.elementBytes;
      Product product{image.at(-sweep.height.before, -sweep.width.before, group * channels),
                      rows,
                      patches.positions,
                      call.input(1).data() + offset,
                      denseLike(patches.positions, sweep.outputChannels),
                      columns,
                      1,
                      call.output(0).data() + offset,
                      AccessPattern::line(rows.count(), sweep.outputChannels)};
      product.mergeDepth();
      return product;
    });
  }

  Status transposed(const Call &call, const Sweep &sweep) const {
    DTF_ASSIGN(bool isDone, winograd::imageGradient(call, gemm, sweep));
    if (isDone)
      return {};
    DTF_ASSIGN(Padded gradient, Padded::of(call, call.input(0), Phase::reachOf(sweep.height),
                                           Phase::reachOf(sweep.width)));
    for (int64_t row = 0; row < std::min(sweep.height.stride, sweep.height.input); ++row)
      for (int64_t column = 0; column < std::min(sweep.width.stride, sweep.width.input); ++column)
        DTF_TRY(transposedPhase(call, sweep, gradient, row, column));
    return {};
  }

  Status transposedPhase(const Call &call, const Sweep &sweep, const Padded &gradient, int64_t row,
                         int64_t column) const {
    Phase down(sweep.height, row);
    Phase across(sweep.width, column);
    int64_t channels = sweep.channels / sweep.groups;
    int64_t outputs = sweep.outputChannels / sweep.groups;
    int64_t tapSize = channels * sweep.outputChannels;
    int64_t rowSize = sweep.width.input * sweep.channels;
    std::array positions{sweep.batch, down.inputs, across.inputs};
    std::array depth{down.taps, across.taps, outputs};
    int64_t firstTap =
        down.taps * across.taps > 0 ? (down.firstTap * sweep.width.taps) + across.firstTap : 0;
    return multiplyAll(call, gemm, sweep.groups, [&](int64_t group) {
      return Product{
          gradient.at(down.firstOutput, across.firstOutput, group * outputs),
          {positions, {gradient.imageStride, gradient.rowStride, gradient.pixelStride}},
          {depth,
           {-down.outputStep * gradient.rowStride, -across.outputStep * gradient.pixelStride, 1}},
          call.input(1).data() + (((firstTap * tapSize) + (group * outputs)) * gemm.elementBytes),
          {depth, {down.tapStep * sweep.width.taps * tapSize, across.tapStep * tapSize, 1}},
          channels,
          sweep.outputChannels,
          call.output(0).data() +
              (((row * rowSize) + (column * sweep.channels) + (group * channels)) *
               gemm.elementBytes),
          {positions,
           {sweep.height.input * rowSize, sweep.height.stride * rowSize,
            sweep.width.stride * sweep.channels}}};
    });
  }

  Gemm gemm;
  Epilogue bounds;
  SteadyWeights weights;
  Window window;
  Unknown unknown;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Conv &attributes) {
  return KernelPointer(std::make_shared<ConvolutionKernel>(
      setup, Unknown::Output, attributes.window, attributes.steadyWeights));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::FusedConv &attributes) {
  return KernelPointer(std::make_shared<ConvolutionKernel>(
      setup, Unknown::Output, attributes.window, attributes.steadyWeights,
      Epilogue{.low = attributes.low, .high = attributes.high}));
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::ConvTranspose &attributes) {
  return KernelPointer(
      std::make_shared<ConvolutionKernel>(setup, Unknown::Image, attributes.window));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::ConvFilter &attributes) {
  return KernelPointer(
      std::make_shared<ConvolutionKernel>(setup, Unknown::Filter, attributes.window));
}

} // namespace dtf
