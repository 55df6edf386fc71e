#include "../../Weights/Panels.h"
#include "../Kernels.h"

namespace dtf {

Result<KernelPointer> handleKernel(std::shared_ptr<void> resource) {
  DTF_ASSIGN(Tensor handle, Tensor::handleTo(std::move(resource)));
  return makeKernel(Effort::Constant, [handle](const Call &call) {
    call.output(0) = handle;
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Variable &attributes) {
  Result<std::shared_ptr<Variable>> variable =
      setup.target.taskResources.open<Variable>(resourceKeyOf(attributes));
  if (!variable.ok())
    return invalidArgument(variable.status().message(), ", ", attributes.type);
  return handleKernel(*variable);
}

static Status read(const Call &call) {
  auto &variable = call.input(0).object<Variable>();
  std::scoped_lock lock(variable.mutex);
  DTF_TRY(variable.checkHolds(call.outputType(0)));
  call.output(0) = variable.value;
  return {};
}

namespace {

/// Reads a variable for products alone. Once it has stopped changing, it is held in their order.
class PackingRead : public Kernel {
public:
  explicit PackingRead(Packing packing) : packing(packing) {}

  void start(const Call &call) const override { call.finish(run(call)); }

  int64_t cost(const Call &call) const override {
    auto &variable = call.input(0).object<Variable>();
    std::unique_lock lock(variable.mutex, std::try_to_lock);
    return lock && isDue(variable) ? variable.value.size() : 0;
  }

private:
  bool isDue(const Variable &variable) const {
    return variable.value.packing() != packing && variable.steadyVersion == variable.version &&
           variable.steadyReads >= variable.patience;
  }

  Status run(const Call &call) const {
    auto &variable = call.input(0).object<Variable>();
    std::scoped_lock lock(variable.mutex);
    if (variable.value.packing() == packing) {
      DTF_TRY(variable.checkType(call.outputType(0)));
    } else {
      DTF_TRY(variable.checkHolds(call.outputType(0)));
      if (isDue(variable))
        repack(variable);
      else if (std::exchange(variable.steadyVersion, variable.version) == variable.version)
        ++variable.steadyReads;
      else
        variable.steadyReads = 1;
    }
    call.output(0) = variable.value;
    return {};
  }

  void repack(Variable &variable) const {
    // It is there twice meanwhile, so a process packs one at a time, and only beside what its steps
    // have needed. Until then, the products pack as they go.
    static std::mutex turn;
    std::unique_lock lock(turn, std::try_to_lock);
    if (!lock)
      return;
    // Whoever needs it in its own order has to unpack it, so each time the next one waits longer.
    constexpr uint64_t longestWait = 1024;
    variable.steadyReads = 0;
    variable.patience = std::min(2 * variable.patience, longestWait);
    if (peakMemory() + variable.value.byteSize() > memoryLimit())
      return;
    if (Result<Tensor> packed = pack(variable.value, packing); packed.ok())
      variable.value = std::move(*packed);
  }

  const Packing packing;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Read &attributes) {
  DTF_ASSIGN(Packing packing, packingFor(attributes.packedFor, setup.instruction.outputs[0].type,
                                         setup.target.instructionSet));
  return packing ? std::make_shared<PackingRead>(packing) : makeKernel(Effort::Constant, read);
}

static Status isInitialized(const Call &call) {
  DTF_TRY(call.allocateOutput(0, {}));
  auto &variable = call.input(0).object<Variable>();
  std::scoped_lock lock(variable.mutex);
  call.output(0).values<bool>()[0] = variable.value.type() != ElementType::None;
  return {};
}

static Status versionOf(const Call &call) {
  DTF_TRY(call.allocateOutput(0, {}));
  auto &variable = call.input(0).object<Variable>();
  std::scoped_lock lock(variable.mutex);
  call.output(0).values<int64_t>()[0] = static_cast<int64_t>(variable.version);
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Assign &attributes) {
  return makeKernel(Effort::Constant, [declared = attributes.shape](const Call &call) {
    auto &variable = call.input(0).object<Variable>();
    Tensor value = call.takeInput(1);
    TensorType type{value.type(), declared};
    if (!type.admits(value.shape()))
      return invalidArgument("cannot assign ", value.tensorType().str(), " to variable '",
                             variable.name, "' of type ", type.str());
    std::scoped_lock lock(variable.mutex);
    // Another program's variable of the same name must not be overwritten by accident.
    if (variable.value.type() != ElementType::None)
      DTF_TRY(variable.checkType(type));
    variable.value = std::move(value);
    ++variable.numReplacements;
    ++variable.version;
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::AssignRows &attributes) {
  auto how = attributes.combining;
  return makeKernel(Effort::PerElement, [how, declared = attributes.shape](const Call &call) {
    auto &variable = call.input(0).object<Variable>();
    std::scoped_lock lock(variable.mutex);
    DTF_TRY(variable.checkHolds({call.input(2).type(), declared}));
    ++variable.version;
    return scatterRows(how, variable.value, call.input(1), call.input(2));
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Version &) {
  return makeKernel(Effort::Constant, versionOf);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::IsInitialized &) {
  return makeKernel(Effort::Constant, isInitialized);
}

} // namespace dtf
