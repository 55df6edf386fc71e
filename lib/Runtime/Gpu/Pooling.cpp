#include "../Kernels/Elements.h"
#include "WindowKernel.h"

namespace dtf::gpu {
namespace {

class PoolKernel : public WindowKernel {
public:
  PoolKernel(const KernelSetup &setup, const auto &attributes, bool isGradient)
      : WindowKernel(setup, attributes), isGradient(isGradient),
        hasGuide(attributes.reduction == Reduction::Max && setup.instruction.inputs.size() > 1),
        noteWinners(findIfNamed(attributes.winners)) {}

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
    if (result.size() == 0)
      return {};
    if (noteWinners && first.size() > 0) {
      DTF_ASSIGN(Tensor winners, device.allocate(ElementType::I8, first.shape()));
      launch(noteWinners, gridFor(first.size() / lanes),
             parametersOf(writing(winners), guide, Access(), first.size(), numbersOf(sweep)));
      guide = std::move(winners);
    }
    sweepOver(sweep, result.size(), writing(result), reading(first), reading(guide));
    return {};
  }

  bool isGradient, hasGuide;
  KernelRef noteWinners;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuPool &attributes) {
  return create<PoolKernel>(setup, attributes, /*isGradient=*/false);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuUnpool &attributes) {
  return create<PoolKernel>(setup, attributes, /*isGradient=*/true);
}

} // namespace dtf::gpu
