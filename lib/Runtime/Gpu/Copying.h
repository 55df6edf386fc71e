#ifndef DTF_RUNTIME_GPU_COPYING_H
#define DTF_RUNTIME_GPU_COPYING_H

#include "Kernels.h"

namespace dtf::gpu {

/// Where a window lies in a tensor. Both count elements.
struct Placing {
  const Tensor &tensor;
  int64_t offset;
  Shape strides;
};

/// An instruction that moves windows of tensors.
class CopyingKernel : public GpuKernel {
public:
  CopyingKernel(const KernelSetup &setup, const instr::CopySettings &attributes)
      : GpuKernel(setup), narrow(find(attributes.copy)), wide(find(attributes.copyVectors)) {}

protected:
  void copyWindow(Shape sizes, Placing to, Placing from) const;
  /// Both may be views, of any alignment. It needs kernels for two axes.
  void copyAll(const Tensor &to, const Tensor &from) const {
    copyWindow({1, from.size()}, {to, 0, {0, 1}}, {from, 0, {0, 1}});
  }

private:
  KernelRef narrow, wide;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_COPYING_H
