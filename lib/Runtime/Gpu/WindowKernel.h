#ifndef DTF_RUNTIME_GPU_WINDOWKERNEL_H
#define DTF_RUNTIME_GPU_WINDOWKERNEL_H

#include "Kernels.h"

namespace dtf::gpu {

/// What convolutions and pools share.
class WindowKernel : public GpuKernel {
public:
  WindowKernel(const KernelSetup &setup, const auto &attributes)
      : GpuKernel(setup), window(attributes.window), code(findIfNamed(attributes.sweep)),
        lanes(std::max<int64_t>(attributes.elementsPerThread, 1)) {}

protected:
  void sweepOver(const Sweep &sweep, int64_t count, Access result, Access first,
                 Access second = {}) const {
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

  Window window;
  KernelRef code;
  int64_t lanes;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_WINDOWKERNEL_H
