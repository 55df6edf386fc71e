// Convolutions and pools. A convolution of one group is a product with the matrix of the image's
// patches, which has a row for each output position.

#include "../Kernels/Elements.h"
#include "Multiplier.h"

namespace dtf::gpu {
namespace {

class WindowKernel : public GpuKernel {
public:
  WindowKernel(const KernelSetup &setup, const auto &attributes)
      : GpuKernel(setup), window(attributes.window), code(findIfNamed(attributes.sweep)),
        lanes(std::max<int64_t>(attributes.elementsPerThread, 1)) {}

protected:
  void sweepOver(const Sweep &sweep, int64_t count, Address result, Address first,
                 Address second = 0) const {
    launch(code, gridFor(count / lanes),
           parametersOf(result, first, second, count, numbersOf(sweep)));
  }

  /// The kernel may be made for the declared shape.
  Status allocateDeclared(const Call &call, const Shape &shape) const {
    if (!call.outputType(0).admits(shape))
      return invalidArgument("the result has shape ", formatShape(shape),
                             ", but the program expects ", formatShape(call.outputType(0).dims));
    return allocateOutput(call, 0, shape);
  }

  void clear(const Tensor &tensor) const {
    device.queue().add(
        [&](Commands &commands) { commands.zero(addressOf(tensor), tensor.byteSize()); });
  }

  Window window;

private:
  Function code;
  int64_t lanes;
};

class PoolKernel : public WindowKernel {
public:
  PoolKernel(const KernelSetup &setup, const auto &attributes, bool isGradient)
      : WindowKernel(setup, attributes), isGradient(isGradient),
        hasGuide(attributes.reduction == Reduction::Max && setup.instruction.inputs.size() > 1) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Sweep sweep,
               Sweep::ofPool(window, isGradient ? call.outputShapeFrom(hasGuide ? 2 : 1)
                                                : call.input(0).shape()));
    if (hasGuide && call.input(1).shape() != sweep.inputShape())
      return invalidArgument("the images ", formatShape(sweep.inputShape()), " and ",
                             formatShape(call.input(1).shape()), " differ in shape");
    if (isGradient)
      DTF_TRY(sweep.checkOutput(call.input(0).shape()));
    DTF_ASSIGN(Tensor first, input(call, 0));
    DTF_ASSIGN(Tensor guide, hasGuide ? input(call, 1) : Tensor());
    DTF_TRY(allocateDeclared(call, isGradient ? sweep.inputShape() : sweep.outputShape()));
    const Tensor &result = call.output(0);
    if (result.size() > 0)
      sweepOver(sweep, result.size(), addressOf(result), addressOf(first), addressOf(guide));
    return {};
  }

  bool isGradient, hasGuide;
};

/// Which of a convolution's three tensors is computed from the other two.
enum class Unknown : uint8_t { Output, Image, Filter };

class ConvolutionKernel : public WindowKernel {
public:
  ConvolutionKernel(const KernelSetup &setup, const auto &attributes, Unknown unknown,
                    const instr::EpilogueSettings *epilogue = nullptr)
      : WindowKernel(setup, attributes), unknown(unknown),
        multiplier(setup, attributes.tf32, epilogue, /*needsBlas=*/!attributes.grouped),
        grouped(findIfNamed(attributes.grouped)), combine(findIfNamed(attributes.combine)) {
    require(multiplier.readiness);
    if (!attributes.sweep && !attributes.grouped)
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
    if (first.size() == 0 || second.size() == 0) {
      clear(result);
    } else if (sweep.groups > 1) {
      DTF_TRY(sweepGroups(sweep, result, first, second));
    } else {
      return multiply(sweep,
                      unknown == Unknown::Output  ? Tensors{first, second, result}
                      : unknown == Unknown::Image ? Tensors{result, second, first}
                                                  : Tensors{first, result, second},
                      finish);
    }
    multiplier.finish(addressOf(result), result.size(), finish);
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
    DTF_ASSIGN(Tensor partials,
               shares == 1 ? result : device.allocate(result.type(), {shares, result.size()}));
    launch(grouped, gridFor(partials.size()),
           parametersOf(partials, first, second, partials.size(), numbersOf(sweep)));
    if (shares > 1)
      launch(combine, gridFor(result.size() * kThreadsPerWarp),
             parametersOf(result, partials, result.size(), shares));
    return {};
  }

  /// Takes the images a few at a time, so that their patches need a bounded amount of memory.
  Status multiply(const Sweep &sweep, const Tensors &tensors,
                  const Multiplier::Finish &finish) const {
    constexpr int64_t maxPatchBytes = 256 << 20;
    const auto &[image, filter, output] = tensors;
    auto elementBytes = static_cast<int64_t>(sizeOf(image.type()));
    int64_t places = sweep.height.output * sweep.width.output;
    int64_t depth = filter.size() / sweep.outputChannels;
    auto seesOnePixel = [](const Slide &axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    bool isOwnPatches = seesOnePixel(sweep.height) && seesOnePixel(sweep.width);
    int64_t stride =
        isOwnPatches
            ? sweep.batch
            : std::clamp<int64_t>(maxPatchBytes / elementBytes / depth / places, 1, sweep.batch);
    DTF_ASSIGN(Tensor patches,
               isOwnPatches ? image : device.allocate(image.type(), {stride, places, depth}));

    for (int64_t done = 0; done < sweep.batch; done += stride) {
      int64_t count = std::min(stride, sweep.batch - done);
      int64_t rows = count * places;
      Address images = addressOf(image) + (image.byteSize() / sweep.batch * done);
      Address outputs = addressOf(output) + (output.byteSize() / sweep.batch * done);
      if (unknown != Unknown::Image && !isOwnPatches)
        sweepOver(sweep, rows * depth, addressOf(patches), images);
      if (unknown == Unknown::Output) {
        DTF_TRY(multiplier.multiply({.rows = rows, .columns = sweep.outputChannels, .depth = depth},
                                    {addressOf(patches), addressOf(filter), outputs}, finish));
      } else if (unknown == Unknown::Filter) {
        DTF_TRY(multiplier.multiply({.rows = depth,
                                     .columns = sweep.outputChannels,
                                     .depth = rows,
                                     .transposeA = true,
                                     .accumulates = done > 0},
                                    {addressOf(patches), outputs, addressOf(filter)}));
      } else {
        DTF_TRY(multiplier.multiply(
            {.rows = rows, .columns = depth, .depth = sweep.outputChannels, .transposeB = true},
            {outputs, addressOf(filter), addressOf(patches)}));
        if (!isOwnPatches)
          sweepOver(sweep, image.size() / sweep.batch * count, images, addressOf(patches));
      }
    }
    return {};
  }

  Unknown unknown;
  Multiplier multiplier;
  Function grouped, combine;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuPool &attributes) {
  return create<PoolKernel>(setup, attributes, /*isGradient=*/false);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuUnpool &attributes) {
  return create<PoolKernel>(setup, attributes, /*isGradient=*/true);
}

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
