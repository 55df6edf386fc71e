// Tensors that grow in place, such as a decoder's cache.

#include "../Kernels/Kernels.h"
#include "../Kernels/ShapeRules.h"
#include "Copying.h"

#include "dtf/Support/Shortcuts.h"

namespace dtf::gpu {
namespace {

class ExtendKernel : public CopyingKernel {
public:
  using CopyingKernel::CopyingKernel;

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Extension extension, extensionOf(call));
    DTF_ASSIGN(Tensor base, input(call, 0));
    DTF_ASSIGN(Tensor rows, input(call, 1));
    DTF_ASSIGN(call.output(0), lengthened(base, extension));
    const Tensor &whole = call.output(0);
    int64_t kept = std::min(base.size(), whole.size());
    Tensor added = whole.reshaped({whole.size() - kept}, kept);
    std::span starts =
        call.numInputs() > 2 ? call.input(2).values<int64_t>() : std::span<int64_t>();
    if (extension.onlyAdds && added.size() == rows.size()) {
      copyAll(added, rows);
      return {};
    }
    clear(added);
    int64_t width = sizeFrom(rows.shape(), 2), pitch = sizeFrom(rows.shape(), 1);
    for (int64_t column = 0; column < std::ssize(starts); ++column)
      copyWindow({rows.shape()[0], width},
                 {whole, (starts[column] * pitch) + (column * width), {pitch, 1}},
                 {rows, column * width, {pitch, 1}});
    return {};
  }

  /// Moving takes a step whose graph cannot be replayed, so even a short tensor gets room to grow.
  Result<Tensor> lengthened(const Tensor &base, const Extension &extension) const {
    constexpr int64_t rowsToSpare = 256, leastRoomBytes = 1 << 20;
    int64_t size = product(extension.shape);
    auto width = static_cast<int64_t>(sizeOf(base.type()));
    if (extension.onlyAdds && Pool::claim(base, size * width))
      return base.reshaped(extension.shape);
    int64_t spare = std::max(
        static_cast<int64_t>(static_cast<double>(size) * shortcuts::kRoomToGrow),
        std::min(sizeFrom(extension.shape, 1), leastRoomBytes / width / rowsToSpare) * rowsToSpare);
    DTF_ASSIGN(Tensor room, device.allocate(base.type(), {size + spare}));
    Tensor longer = room.reshaped(extension.shape);
    Pool::offerRest(longer);
    copyAll(longer, base.reshaped({std::min(base.size(), size)}));
    return longer;
  }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuExtend &attributes) {
  return create<ExtendKernel>(setup, attributes);
}

} // namespace dtf::gpu
