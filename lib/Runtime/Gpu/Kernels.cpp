#include "Kernels.h"

#include "dtf/Runtime/Step.h"

namespace dtf::gpu {

Result<Tensor> Destination::replacing(const Tensor &old, Device &device) {
  if (old.buffer().isUnshared())
    return old;
  std::unique_lock lock(mutex);
  Tensor other = std::exchange(spare, Pool::blockBytesOf(old) <= kMaxSpareBytes ? old : Tensor());
  lock.unlock();
  if (other.buffer().isUnshared() && other.shape() == old.shape())
    return other;
  return device.allocate(old.type(), old.shape());
}

Launcher::Launcher(const KernelSetup &setup)
    : program(static_cast<Program &>(*setup.device)), device(program.device),
      place(setup.instruction.place) {}

Run &Launcher::runOf(const Call &call) const {
  return static_cast<Run &>(call.step().runOn(program));
}

Status Launcher::asPartOf(const Call &call, absl::FunctionRef<Status()> write) const {
  Author::Scope scope(runOf(call).author, &place);
  return write();
}

Status Launcher::allocateOutput(const Call &call, size_t index, Shape shape) const {
  DTF_ASSIGN(call.output(index), device.allocate(call.outputType(index).element, std::move(shape)));
  return {};
}

Status Launcher::makeResident(Variable &variable, const TensorType &type) const {
  DTF_TRY(variable.checkType(type));
  if (variable.value.device() != &device) {
    DTF_ASSIGN(variable.value, device.residentForAll(variable.value));
  }
  return {};
}

Status Launcher::makeUnshared(Tensor &tensor) const {
  if (tensor.buffer().isUnshared())
    return {};
  DTF_ASSIGN(Tensor copy, device.allocate(tensor.type(), tensor.shape()));
  auto write = [&](Commands &commands) {
    commands.copy(Copy::DeviceToDevice, addressOf(copy), addressOf(tensor), tensor.byteSize());
  };
  // The tensor may be a variable's, which must keep its value even if the step fails.
  device.queue().add(write,
                     std::array{Rescue{addressOf(copy), addressOf(tensor), tensor.byteSize()}});
  tensor = std::move(copy);
  return {};
}

void Launcher::clear(const Tensor &tensor) const {
  device.queue().add(
      [&](Commands &commands) { commands.zero(addressOf(tensor), tensor.byteSize()); });
}

void Launcher::launch(KernelRef kernel, Grid grid, const Parameters &parameters,
                      std::span<const Rescue> rescues) const {
  device.queue().add([&](Commands &commands) { commands.launch(*kernel, grid, parameters); },
                     rescues);
}

void Launcher::launchChecked(const Call &call, KernelRef kernel, Grid grid, Parameters parameters,
                             Run::Describe describe) const {
  runOf(call).launchChecked(*kernel, grid, std::move(parameters),
                            [this, describe = std::move(describe)](const FailureReport &report) {
                              return describe(report).within(place);
                            });
}

} // namespace dtf::gpu
