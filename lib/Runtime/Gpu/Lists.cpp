// Between a list's items and one tensor. The list itself is on the host.

#include "../Kernels/Tensors/Lists.h"
#include "../Kernels/Kernels.h"
#include "Copying.h"

namespace dtf::gpu {
namespace {

class StackKernel : public CopyingKernel {
public:
  using CopyingKernel::CopyingKernel;

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Shape shape, stackedShapeOf(call));
    DTF_TRY(allocateOutput(call, 0, shape));
    int64_t size = sizeFrom(shape, 1);
    for (int64_t i = 0; i < shape[0] && size > 0; ++i) {
      Tensor row = call.output(0).reshaped({size}, i * size);
      DTF_ASSIGN(Tensor item, device.resident(call.input(0).values<Tensor>()[i]));
      if (item.type() == ElementType::None)
        clear(row);
      else
        copyAll(row, item);
    }
    return {};
  }
};

/// The items are views. Each must be aligned, so rows of an odd length are first moved apart.
class UnstackKernel : public CopyingKernel {
public:
  using CopyingKernel::CopyingKernel;

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Tensor whole, input(call, 0));
    Shape row(whole.shape().begin() + 1, whole.shape().end());
    int64_t count = whole.shape()[0], size = product(row);
    auto lanes = static_cast<int64_t>(kVectorBytes / sizeOf(whole.type()));
    int64_t pitch = divideUp(size, lanes) * lanes;
    if (pitch != size) {
      DTF_ASSIGN(Tensor apart, device.allocate(whole.type(), {count, pitch}));
      copyWindow({count, size}, {apart, 0, {pitch, 1}}, {whole, 0, {size, 1}});
      whole = std::move(apart);
    }
    DTF_TRY(call.allocateOutput(0, {count}));
    for (int64_t i = 0; i < count; ++i)
      call.output(0).values<Tensor>()[i] = whole.reshaped(row, i * pitch);
    return {};
  }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuStack &attributes) {
  return create<StackKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuUnstack &attributes) {
  return create<UnstackKernel>(setup, attributes);
}

} // namespace dtf::gpu
