#include "../Kernels/Transformer/AttentionShapes.h"
#include "Kernels.h"

namespace dtf::gpu {
namespace {

class RotaryKernel : public GpuKernel {
public:
  RotaryKernel(const KernelSetup &setup, const instr::GpuRotary &attributes)
      : GpuKernel(setup), code(find(attributes.rotate)), axes(attributes.axes),
        elementsPerThread(std::max<int64_t>(attributes.elementsPerThread, 1)) {}

private:
  Status run(const Call &call) const override {
    const Shape inOrder{0, 1, 2, 3};
    std::array<attending::Layout, 3> layouts{
        {{call.input(0), axes}, {call.input(1), inOrder}, {call.input(2), inOrder}}};
    DTF_ASSIGN(Shape shape, attending::rotatedShapeOf(layouts));
    DTF_ASSIGN(Tensor heads, input(call, 0));
    DTF_ASSIGN(Tensor cosines, input(call, 1));
    DTF_ASSIGN(Tensor sines, input(call, 2));
    DTF_TRY(allocateOutput(call, 0, shape));
    Parameters parameters =
        parametersOf(writing(call.output(0)), heads, cosines, sines, shape[0], shape[1], shape[2]);
    for (const attending::Layout &layout : layouts)
      parameters.add(Shape(layout.strides.begin(), layout.strides.end() - 1));
    if (int64_t size = call.output(0).size(); size > 0)
      launch(code, gridFor(size / elementsPerThread), parameters);
    return {};
  }

  KernelRef code;
  Shape axes;
  int64_t elementsPerThread;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuRotary &attributes) {
  return create<RotaryKernel>(setup, attributes);
}

} // namespace dtf::gpu
