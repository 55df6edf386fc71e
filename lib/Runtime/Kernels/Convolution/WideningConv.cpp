// A convolution of bytes. Each pixel's channels become whole words, and from there on it is a
// product like any other convolution.

#include "../Kernels.h"
#include "../Matmul/PackedWeights.h"
#include "../Matmul/Widening.h"

namespace dtf {
namespace {

template <typename OfImage, typename OfFilter>
class WideningConvKernel : public Kernel {
public:
  WideningConvKernel(const KernelSetup &setup, const instr::WideningConv &attributes,
                     tiles::Word word)
      : gemm(ElementType::I32, setup.target.instructionSet, word),
        weights(attributes.steadyWeights), window(attributes.window) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    Result<Sweep> sweep = sweepOf(call);
    if (!sweep.ok())
      return 0;
    int64_t outputs = checkedProduct(sweep->outputShape()).value_or(0);
    int64_t patch = sweep->height.taps * sweep->width.taps * wordsOf(*sweep);
    return costOfProducts(static_cast<double>(outputs) * static_cast<double>(patch)) + outputs;
  }

private:
  using Wide = typename OfImage::Wide;

  /// Those of one pixel.
  static int64_t wordsOf(const Sweep &sweep) { return divideUp(sweep.channels, OfImage::kPerWord); }

  Result<Sweep> sweepOf(const Call &call) const {
    DTF_ASSIGN(Sweep sweep,
               Sweep::ofConvolution(window, call.input(0).shape(), call.input(1).shape()));
    if (sweep.groups != 1)
      return invalidArgument("the image has ", sweep.channels, " channels, but the filter has ",
                             call.input(1).shape()[2]);
    return sweep;
  }

  Status run(const Call &call) const {
    DTF_ASSIGN(Sweep sweep, sweepOf(call));
    DTF_TRY(call.allocateOutput(0, sweep.outputShape()));
    const Tensor &output = call.output(0);
    if (output.size() == 0 || call.input(1).size() == 0) {
      std::fill_n(output.data(), output.byteSize(), std::byte());
      return {};
    }
    DTF_ASSIGN(Tensor image, paddedWords(call, sweep));
    int64_t words = wordsOf(sweep), line = image.shape()[2] * words;
    const Slide &down = sweep.height, &across = sweep.width;
    Product product{
        .a = image.data(),
        .aRows = {{sweep.batch, down.output, across.output},
                  {image.shape()[1] * line, down.stride * line, across.stride * words}},
        .aDepth = {{down.taps, across.taps, words},
                   {down.dilation * line, across.dilation * words, 1}},
        .bDepth = {{down.taps, across.taps, words}, {across.taps * words, words, 1}},
        .columns = sweep.outputChannels,
        .c = output.data(),
        .cRows = AccessPattern::line(output.size() / sweep.outputChannels, sweep.outputChannels)};
    product.mergeDepth();
    DTF_ASSIGN(Buffer panels, panelsOfFilter(call, sweep, product));
    product.packedB = panels.data();
    return multiplyAll(call, gemm, 1, [&](int64_t) { return product; });
  }

  /// The images from the first position that a tap sees to the last.
  Result<Tensor> paddedWords(const Call &call, const Sweep &sweep) const {
    const Tensor &image = call.input(0);
    auto extentOf = [](const Slide &slide) {
      return slide.before + std::max(slide.at(slide.output - 1, slide.taps - 1) + 1, slide.input);
    };
    int64_t rows = extentOf(sweep.height), columns = extentOf(sweep.width);
    if (OfImage::kKeepsBits && sweep.channels % OfImage::kPerWord == 0 &&
        rows == sweep.height.input && columns == sweep.width.input)
      return image;
    DTF_ASSIGN(Tensor copy,
               Tensor::allocate(ElementType::I32, {sweep.batch, rows, columns, wordsOf(sweep)}));
    int64_t pixel = wordsOf(sweep) * OfImage::kPerWord, width = sweep.width.input;
    Wide fill = call.input(2).values<uint8_t>()[0];
    call.parallelFor(sweep.batch * rows, copy.size(), [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        Wide *to = reinterpret_cast<Wide *>(copy.data()) + (line * columns * pixel);
        int64_t row = (line % rows) - sweep.height.before;
        if (row < 0 || row >= sweep.height.input) {
          std::fill_n(to, columns * pixel, fill);
          continue;
        }
        Wide *inside = std::fill_n(to, sweep.width.before * pixel, fill);
        std::fill(inside + (width * pixel), to + (columns * pixel), fill);
        int64_t first = ((line / rows * sweep.height.input) + row) * width;
        OfImage::convert(gemm.set, image.data(), {first, first + width}, sweep.channels,
                         reinterpret_cast<std::byte *>(inside));
      }
    });
    return copy;
  }

  Result<Buffer> panelsOfFilter(const Call &call, const Sweep &sweep,
                                const Product &product) const {
    const Tensor &filter = call.input(1);
    int64_t width = gemm.panelWidth(), tapBytes = wordsOf(sweep) * width * kWordBytes;
    int64_t panelBytes =
        Packing::panelStride(product.bDepth.count(), width, kWordBytes) * kWordBytes;
    auto pack = [&](std::byte *panels) {
      call.parallelFor(divideUp(product.columns, width), filter.size(),
                       [&](int64_t begin, int64_t end) {
                         for (int64_t panel = begin; panel < end; ++panel)
                           for (int64_t tap = 0; tap < sweep.height.taps * sweep.width.taps; ++tap)
                             OfFilter::interleave(
                                 gemm.set, filter.data() + (tap * sweep.channels * product.columns),
                                 sweep.channels, product.columns,
                                 {panel * width, std::min((panel + 1) * width, product.columns)},
                                 panels + (panel * panelBytes) + (tap * tapBytes), width);
                       });
    };
    return weights.panels(call, gemm.packedBytes(product), pack);
  }

  const Gemm gemm;
  const SteadyWeights weights;
  const Window window;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::WideningConv &attributes) {
  return withWideningOfBytes(
      setup.target.instructionSet, [&]<typename... Widenings>(tiles::Word word, Widenings...) {
        return KernelPointer(
            std::make_shared<WideningConvKernel<Widenings...>>(setup, attributes, word));
      });
}

} // namespace dtf
