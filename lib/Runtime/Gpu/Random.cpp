// Random tensors, from the same streams as on a CPU.

#include "../Kernels/Random/RandomStream.h"
#include "Kernels.h"

namespace dtf::gpu {
namespace {

class RandomKernel : public GpuKernel {
public:
  explicit RandomKernel(const KernelSetup &setup) : GpuKernel(setup), code(find(setup, "draw")) {
    if (Result<std::shared_ptr<RandomStream>> opened = RandomStream::open(setup); opened.ok())
      stream = *opened;
    else
      readiness = opened.status();
  }

private:
  Status run(const Call &call) const override {
    bool hasRange = isInteger(call.outputType(0).element);
    DTF_TRY(allocateOutput(call, 0, call.outputShapeFrom(hasRange ? 2 : 0)));
    const Tensor &output = call.output(0);
    if (output.size() == 0)
      return {};
    if (hasRange)
      DTF_TRY(RandomStream::checkRange(call));
    Shape range = hasRange ? call.integers(0, 2) : Shape{0, 0};

    // As parameters, these would make each step's commands differ.
    std::array state = {stream->philox.key, stream->philox.stream,
                        stream->reserve(call, output.size())};
    DTF_ASSIGN(Tensor resident, device.resident({ElementType::U64,
                                                 {std::ssize(state)},
                                                 reinterpret_cast<std::byte *>(state.data())}));
    int64_t perThread = sizeOf(output.type()) == 8 ? 2 : 4;
    launch(code, gridFor(divideUp(output.size(), perThread)),
           parametersOf(output, resident, output.size(), range));
    return {};
  }

  Function code;
  std::shared_ptr<RandomStream> stream;
};

} // namespace

void addRandomKernels(KernelTable &table) {
  for (const char *name : {"uniform", "normal", "truncated_normal", "int"})
    table[strCat("gpu.random_", name)] = create<RandomKernel>;
}

} // namespace dtf::gpu
