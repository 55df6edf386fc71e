// Convolutions and their gradients. Depthwise ones have kernels of their own, and cuDNN does those
// others that it can. Otherwise one of a single group is a product with the matrix of the image's
// patches, which has a row for each output position.

#include "Multiplier.h"
#include "WindowKernel.h"

namespace dtf::gpu {
namespace {

class ConvolutionKernel : public WindowKernel {
public:
  ConvolutionKernel(const KernelSetup &setup, const auto &attributes, Unknown unknown,
                    const instr::EpilogueSettings *epilogue = nullptr)
      : WindowKernel(setup, attributes), unknown(unknown), allowsTf32(attributes.tf32),
        multiplier(setup, {.tf32 = attributes.tf32}, epilogue,
                   /*needsBlas=*/attributes.sweep.has_value()),
        grouped(findIfNamed(attributes.grouped)), combine(findIfNamed(attributes.combine)),
        transposeFilter(findIfNamed(attributes.transposeFilter)),
        depthwise(findIfNamed(attributes.depthwise)) {
    if (transposeFilter)
      program.whenPreparing([&device = device] {
        device.loadDnn();
        return Status();
      });
    require(multiplier.readiness);
    if (!attributes.sweep && !attributes.grouped && !attributes.depthwise)
      require(Status(StatusCode::DataLoss, "the instruction names no kernel 'sweep' or 'grouped'"));
  }

private:
  struct Tensors {
    const Tensor &image, &filter, &output;
  };

  Status run(const Call &call) const override {
    DTF_ASSIGN(Sweep sweep,
               Sweep::ofConvolution(
                   window,
                   unknown == Unknown::Image ? call.outputShapeFrom(2) : call.input(0).shape(),
                   unknown == Unknown::Filter ? call.outputShapeFrom(2) : call.input(1).shape()));
    if (unknown != Unknown::Output)
      DTF_TRY(sweep.checkOutput(call.input(unknown == Unknown::Image ? 0 : 1).shape()));
    DTF_ASSIGN(Multiplier::Finish finish, multiplier.finishOf(call, sweep.outputChannels));
    DTF_ASSIGN(Tensor first, input(call, 0));
    DTF_ASSIGN(Tensor second, input(call, 1));
    DTF_TRY(allocateDeclared(call, unknown == Unknown::Output ? sweep.outputShape()
                                                              : call.outputShapeFrom(2)));
    const Tensor &result = call.output(0);
    if (result.size() == 0)
      return {};
    Tensors tensors = unknown == Unknown::Output  ? Tensors{first, second, result}
                      : unknown == Unknown::Image ? Tensors{result, second, first}
                                                  : Tensors{first, result, second};
    if (first.size() == 0 || second.size() == 0)
      clear(result);
    else if (depthwise)
      return sweepDepthwise(sweep, result, first, second, finish);
    else if (const Dnn::Plan *plan = planFor(sweep, result.type()))
      DTF_TRY(convolve(*plan, tensors));
    else if (sweep.groups > 1)
      DTF_TRY(sweepGroups(sweep, result, first, second));
    else
      return multiply(sweep, tensors, finish);
    multiplier.finish(addressOf(result), result.size(), finish);
    return {};
  }

  const Dnn::Plan *planFor(const Sweep &sweep, ElementType element) const {
    // Without tensor cores, cuDNN's engines move the channels first and back, which takes longer
    // than to write out the patches.
    bool isQuickerAsProduct = sweep.groups == 1 && element == ElementType::F32 && !allowsTf32;
    if (!transposeFilter || isMatrixProduct(sweep) || isQuickerAsProduct)
      return nullptr;
    return device.planFor({unknown, element, allowsTf32, sweep});
  }

  /// Writes the transpose of a matrix of these sizes.
  void transpose(const Tensor &to, const Tensor &from, int64_t rows, int64_t columns) const {
    constexpr int64_t elementsPerThread = 4;
    launch(
        transposeFilter, gridFor(to.size() / elementsPerThread),
        parametersOf(writing(to), from, Shape{columns, rows}, Shape{rows, 1}, Shape{1, columns}));
  }

  /// cuDNN wants a filter's output channels first, and dtf has them last.
  Status convolve(const Dnn::Plan &plan, const Tensors &tensors) const {
    const Tensor &filter = tensors.filter;
    int64_t outputs = filter.shape().back();
    int64_t depth = filter.size() / outputs;
    DTF_ASSIGN(Tensor transposed, device.allocate(filter.type(), {outputs, depth}));
    DTF_ASSIGN(Tensor workspace, device.allocate(ElementType::U8, {plan.workspaceBytes}));
    if (unknown != Unknown::Filter)
      transpose(transposed, filter, depth, outputs);
    ConvolutionOperands operands{addressOf(tensors.image), addressOf(transposed),
                                 addressOf(tensors.output), addressOf(workspace)};
    auto as = [&](Unknown role, const Tensor &tensor) {
      return role == unknown ? writing(tensor) : reading(tensor);
    };
    device.queue().add([&](Commands &commands) {
      commands.convolve(device.dnn(), plan, operands,
                        {as(Unknown::Image, tensors.image), as(Unknown::Filter, transposed),
                         as(Unknown::Output, tensors.output), writing(workspace)});
    });
    if (unknown == Unknown::Filter)
      transpose(filter, transposed, outputs, depth);
    return {};
  }

  /// Adds up several filters of the type of sums, and rounds the total to the result's.
  void combineFilters(const Tensor &result, const Tensor &partials) const {
    launch(combine, gridFor(result.size() * kThreadsPerWarp),
           parametersOf(writing(result), partials, result.size(), partials.size() / result.size()));
  }

  Status sweepDepthwise(const Sweep &sweep, const Tensor &result, const Tensor &first,
                        const Tensor &second, const Multiplier::Finish &finish) const {
    constexpr int64_t threadsPerMultiprocessor = 512, stripsPerShare = 4;
    const Shape &images = unknown == Unknown::Filter ? second.shape() : result.shape();
    int64_t strips = images[0] * images[1] * divideUp(images[2], stripFor(sweep.width));
    int64_t vectors = divideUp(sweep.channels, lanes);
    auto launchFor = [&](const Tensor &written, int64_t threads, int64_t shares) {
      launch(depthwise, gridFor(threads),
             parametersOf(writing(written), first, second, finish.bias, finish.scale, sweep.batch,
                          shares));
    };
    if (unknown != Unknown::Filter) {
      launchFor(result, strips * vectors, 1);
      return {};
    }
    int64_t perShare = sweep.height.taps * vectors;
    int64_t shares = std::max<int64_t>(
        std::min(device.info().multiprocessors * threadsPerMultiprocessor / perShare,
                 strips / stripsPerShare),
        1);
    DTF_ASSIGN(Tensor partials, device.allocate(sumTypeOf(result.type()), {shares, result.size()}));
    launchFor(partials, shares * perShare, shares);
    combineFilters(result, partials);
    return {};
  }

  Status sweepGroups(const Sweep &sweep, const Tensor &result, const Tensor &first,
                     const Tensor &second) const {
    constexpr int64_t threadsWanted = 1 << 18;
    constexpr int64_t placesPerShare = 16;
    // A filter is small, and each of its elements sums over every position.
    int64_t shares = 1;
    if (unknown == Unknown::Filter)
      shares = std::max<int64_t>(std::min(threadsWanted / result.size(),
                                          second.size() / sweep.outputChannels / placesPerShare),
                                 1);
    ElementType sumType = sumTypeOf(result.type());
    bool combines = shares > 1 || (unknown == Unknown::Filter && sumType != result.type());
    DTF_ASSIGN(Tensor partials,
               combines ? device.allocate(sumType, {shares, result.size()}) : result);
    launch(grouped, gridFor(partials.size()),
           parametersOf(writing(partials), first, second, partials.size(), numbersOf(sweep)));
    if (combines)
      combineFilters(result, partials);
    return {};
  }

  /// Takes the images a few at a time, so that their patches need a bounded amount of memory.
  Status multiply(const Sweep &sweep, const Tensors &tensors,
                  const Multiplier::Finish &finish) const {
    const auto &[image, filter, output] = tensors;
    bool isOwnPatches = isMatrixProduct(sweep);
    // The patches of the image's gradient have yet to be added up.
    ElementType sumType = sumTypeOf(image.type());
    ElementType patchType = unknown == Unknown::Image && !isOwnPatches ? sumType : image.type();
    auto elementBytes = static_cast<int64_t>(sizeOf(patchType));
    int64_t places = sweep.height.output * sweep.width.output;
    int64_t depth = filter.size() / sweep.outputChannels;
    int64_t stride =
        isOwnPatches ? sweep.batch
                     : std::clamp<int64_t>(device.maxScratchBytes() / elementBytes / depth / places,
                                           1, sweep.batch);
    DTF_ASSIGN(Tensor patches,
               isOwnPatches ? image : device.allocate(patchType, {stride, places, depth}));
    bool widensFilter =
        unknown == Unknown::Filter && stride < sweep.batch && sumType != filter.type();
    DTF_ASSIGN(Tensor filterSums, widensFilter ? device.allocate(sumType, filter.shape()) : filter);

    for (int64_t done = 0; done < sweep.batch; done += stride) {
      int64_t count = std::min(stride, sweep.batch - done);
      int64_t rows = count * places;
      uint64_t skipped = image.byteSize() / sweep.batch * done;
      Address outputs = addressOf(output) + (output.byteSize() / sweep.batch * done);
      if (unknown != Unknown::Image && !isOwnPatches)
        sweepOver(sweep, rows * depth, writing(patches), reading(image).past(skipped));
      if (unknown == Unknown::Output) {
        DTF_TRY(multiplier.multiply({.rows = rows, .columns = sweep.outputChannels, .depth = depth},
                                    {addressOf(patches), addressOf(filter), outputs}, finish));
      } else if (unknown == Unknown::Filter) {
        DTF_TRY(multiplier.multiply({.rows = depth,
                                     .columns = sweep.outputChannels,
                                     .depth = rows,
                                     .transposeA = true,
                                     .accumulates = done > 0,
                                     .hasWideResult = widensFilter},
                                    {addressOf(patches), outputs, addressOf(filterSums)}));
      } else {
        DTF_TRY(multiplier.multiply({.rows = rows,
                                     .columns = depth,
                                     .depth = sweep.outputChannels,
                                     .transposeB = true,
                                     .hasWideResult = patchType != image.type()},
                                    {outputs, addressOf(filter), addressOf(patches)}));
        if (!isOwnPatches)
          sweepOver(sweep, image.size() / sweep.batch * count, writing(image).past(skipped),
                    reading(patches));
      }
    }
    if (widensFilter)
      combineFilters(filter, filterSums);
    return {};
  }

  Unknown unknown;
  bool allowsTf32;
  Multiplier multiplier;
  KernelRef grouped, combine, transposeFilter, depthwise;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuConv &attributes) {
  return create<ConvolutionKernel>(setup, attributes, Unknown::Output);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuFusedConv &attributes) {
  return create<ConvolutionKernel>(setup, attributes, Unknown::Output, &attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuConvTranspose &attributes) {
  return create<ConvolutionKernel>(setup, attributes, Unknown::Image);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuConvFilter &attributes) {
  return create<ConvolutionKernel>(setup, attributes, Unknown::Filter);
}

} // namespace dtf::gpu
