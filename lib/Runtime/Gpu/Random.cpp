// Random tensors, from the same streams as on a CPU.

#include "../Kernels/Random/RandomStream.h"
#include "Kernels.h"

namespace dtf::gpu {
namespace {

class RandomKernel : public GpuKernel {
public:
  RandomKernel(const KernelSetup &setup, const auto &attributes)
      : GpuKernel(setup), code(find(attributes.draw)) {
    if (attributes.isKeyed)
      return;
    Result<std::shared_ptr<RandomStream>> opened =
        RandomStream::open(setup, attributes.stream, attributes.seed, attributes.seed2);
    if (opened.ok())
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

    DTF_ASSIGN(Tensor resident, stream ? reserve(call) : input(call, call.numInputs() - 1));
    int64_t perThread = sizeOf(output.type()) == 8 ? 2 : 4;
    launch(code, gridFor(divideUp(output.size(), perThread)),
           parametersOf(writing(output), resident, output.size(), range));
    return {};
  }

  /// A key for the next numbers of the stream. As parameters, its words would make each step's
  /// commands differ.
  Result<Tensor> reserve(const Call &call) const {
    std::array key = {stream->philox.key, stream->philox.stream,
                      stream->reserve(call, call.output(0).size())};
    return device.resident(
        {ElementType::U64, {std::ssize(key)}, reinterpret_cast<std::byte *>(key.data())});
  }

  KernelRef code;
  /// Null if the last input is the key.
  std::shared_ptr<RandomStream> stream;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuRandomUniform &attributes) {
  return create<RandomKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuRandomNormal &attributes) {
  return create<RandomKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuRandomTruncatedNormal &attributes) {
  return create<RandomKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::GpuRandomInt &attributes) {
  return create<RandomKernel>(setup, attributes);
}

} // namespace dtf::gpu
