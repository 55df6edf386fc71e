#include "Frame.h"
#include "Gpu/Kernels.h"
#include "Kernels/Kernels.h"
#include "Runner.h"

#include <algorithm>

namespace dtf {

Step &Call::step() const { return *frame->step; }

const Tensor &Call::input(size_t index) const { return frame->slots[instruction->inputs[index]]; }

bool Call::isLastUseOf(size_t index) const {
  return frame->usesLeft[instruction->inputs[index]].load(std::memory_order_acquire) == 1;
}

Tensor Call::takeInput(size_t index) const {
  Tensor &value = frame->slots[instruction->inputs[index]];
  return isLastUseOf(index) ? std::exchange(value, Tensor()) : value;
}

Shape Call::integers(size_t first, size_t count) const {
  Shape values;
  for (size_t i = 0; i < count; ++i)
    values.push_back(input(first + i).integerAt(0));
  return values;
}

Tensor &Call::output(size_t index) const {
  return frame->slots[instruction->firstOutputSlot + index];
}

bool Call::isOutputUsed(size_t index) const {
  return frame->block.useCounts[instruction->firstOutputSlot + index] > 0;
}

Status Call::allocateOutput(size_t index, Shape shape) const {
  const Output &planned = instruction->outputs[index];
  if (planned.arenaOffset && planned.type.dims == shape) {
    output(index) =
        Tensor(planned.type.element, std::move(shape), frame->arena.data() + *planned.arenaOffset);
    return {};
  }
  DTF_ASSIGN(output(index), Tensor::allocate(planned.type.element, std::move(shape)));
  return {};
}

Shape Call::outputShapeFrom(size_t first) const {
  Shape shape = outputType(0).dims;
  for (int64_t &dim : shape)
    if (dim == kOpenDim)
      dim = input(first++).integerAt(0);
  return shape;
}

void Call::parallelFor(int64_t count, int64_t cost,
                       absl::FunctionRef<void(int64_t, int64_t)> body) const {
  // More parts than threads even out a thread that joins late.
  constexpr int64_t partsPerThread = 4;
  ThreadPool &pool = step().pool();
  int64_t threads = pool.intraOpThreads();
  int64_t parts = std::min({count, sharesOf(cost), threads * partsPerThread});
  if (parts <= 1 || threads == 1) {
    body(0, count);
    return;
  }
  auto runPart = [&](int64_t part) {
    FlushSubnormals flushing;
    body(count * part / parts, count * (part + 1) / parts);
  };
  pool.parallelFor(parts, runPart, cost >= kHandOverCost || !Runner::isNetworkThread());
}

int64_t Kernel::cost(const Call &call) const {
  int64_t elements = 0;
  for (size_t i = 0; i < call.numInputs(); ++i)
    elements += call.input(i).size();
  for (size_t i = 0; i < call.numOutputs(); ++i)
    elements += checkedProduct(call.outputType(i).dims).value_or(0);
  return elements;
}

template <typename Attributes>
static Result<LoadedKernel> loadAs(const proto::Instruction &encoded, const KernelSetup &setup) {
  using dtf::createKernel, gpu::createKernel;
  Attributes attributes;
  DTF_TRY(instr::read(encoded, attributes));
  DTF_ASSIGN(KernelPointer kernel, createKernel(setup, attributes));
  return LoadedKernel{std::move(kernel), attributes.traits()};
}

Result<LoadedKernel> loadKernel(const proto::Instruction &encoded, const KernelSetup &setup) {
#define DTF_ENTRY(Name) {instr::Name::kName, loadAs<instr::Name>},
  static const std::map<std::string_view, decltype(&loadKernel)> table{
      DTF_CPU_INSTRUCTIONS(DTF_ENTRY) DTF_GPU_INSTRUCTIONS(DTF_ENTRY)};
#undef DTF_ENTRY
  auto found = table.find(encoded.op());
  return found == table.end() ? instr::refuseUnknown(encoded) : found->second(encoded, setup);
}

namespace {

class ImmediateKernel : public Kernel {
public:
  ImmediateKernel(Effort effort, std::function<Status(const Call &)> compute)
      : effort(effort), compute(std::move(compute)) {}

  void start(const Call &call) const override { call.finish(compute(call)); }
  int64_t cost(const Call &call) const override {
    return effort == Effort::Constant ? 0 : Kernel::cost(call);
  }

private:
  Effort effort;
  std::function<Status(const Call &)> compute;
};

} // namespace

KernelPointer makeKernel(Effort effort, std::function<Status(const Call &)> compute) {
  return std::make_shared<ImmediateKernel>(effort, std::move(compute));
}

} // namespace dtf
