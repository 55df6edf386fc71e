#include "Kernels.h"

#include "dtf/Runtime/Step.h"

namespace dtf::gpu {

Launcher::Launcher(const KernelSetup &setup)
    : program(static_cast<Program &>(*setup.device)), device(program.device),
      place(setup.instruction.place) {}

Function Launcher::find(const std::string &kernel) {
  Result<Function> function = program.find(kernel);
  require(function.status());
  return function.ok() ? *function : nullptr;
}

Run &Launcher::runOf(const Call &call) const {
  return static_cast<Run &>(call.step().runOn(program));
}

Status Launcher::allocateOutput(const Call &call, size_t index, Shape shape) const {
  DTF_ASSIGN(call.output(index), device.allocate(call.outputType(index).element, std::move(shape)));
  return {};
}

Status Launcher::makeResident(Variable &variable, const TensorType &type) const {
  DTF_TRY(variable.checkType(type));
  if (variable.value.device() != &device) {
    DTF_ASSIGN(variable.value, device.resident(variable.value));
  }
  return {};
}

Status Launcher::makeUnshared(Tensor &tensor) const {
  if (tensor.buffer().isUnshared())
    return {};
  DTF_ASSIGN(Tensor copy, device.allocate(tensor.type(), tensor.shape()));
  device.queue().add([&](Commands &commands) {
    commands.copy(Copy::DeviceToDevice, addressOf(copy), addressOf(tensor), tensor.byteSize());
  });
  tensor = std::move(copy);
  return {};
}

void Launcher::launch(Function function, Grid grid, const Parameters &parameters) const {
  device.queue().add([&](Commands &commands) { commands.launch(function, grid, parameters); });
}

void Launcher::launchChecked(const Call &call, Function function, Grid grid, Parameters parameters,
                             Run::Describe describe) const {
  runOf(call).launchChecked(function, grid, std::move(parameters),
                            [this, describe = std::move(describe)](const FailureReport &report) {
                              return describe(report).within(place);
                            });
}

} // namespace dtf::gpu
