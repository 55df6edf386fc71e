#include "Kernels.h"

#include "dtf/Runtime/Step.h"

namespace dtf::gpu {

void addKernels(KernelTable &table) {
  for (auto *add : {addLaunchKernels, addLineKernels, addMatmulKernels, addMovementKernels,
                    addRandomKernels, addRowKernels, addStateKernels, addWindowKernels})
    add(table);
}

Launcher::Launcher(const KernelSetup &setup)
    : program(static_cast<Program &>(*setup.device)), device(program.device),
      place(setup.instruction.place) {}

Function Launcher::find(const KernelSetup &setup, const std::string &role, int index) {
  auto named = setup.encoded.attributes().find(role);
  Result<Function> function =
      named != setup.encoded.attributes().end() && index < named->second.strings_size()
          ? program.find(named->second.strings(index))
          : Status(StatusCode::DataLoss, "the instruction names no kernel '", role, "'");
  require(function.status());
  return function.ok() ? *function : nullptr;
}

Function Launcher::findIfNamed(const KernelSetup &setup, const std::string &role) {
  return setup.encoded.attributes().contains(role) ? find(setup, role) : nullptr;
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
