#include "../Kernels.h"

namespace dtf {

std::string resourceKeyOf(const KernelSetup &setup) {
  std::string container = setup.string("container");
  return (container.empty() ? "" : container + ":") + setup.string("shared_name");
}

Result<KernelPointer> handleKernel(std::shared_ptr<void> resource) {
  DTF_ASSIGN(Tensor handle, Tensor::handleTo(std::move(resource)));
  return makeKernel(Effort::Constant, [handle](const Call &call) {
    call.output(0) = handle;
    return Status();
  });
}

static Result<KernelPointer> createVariable(const KernelSetup &setup) {
  Result<std::shared_ptr<Variable>> variable =
      setup.target.taskResources.open<Variable>(resourceKeyOf(setup));
  if (!variable.ok())
    return invalidArgument(variable.status().message(), ", ", setup.string("type"));
  return handleKernel(*variable);
}

static Status read(const Call &call) {
  auto &variable = call.input(0).object<Variable>();
  std::scoped_lock lock(variable.mutex);
  DTF_TRY(variable.checkHolds(call.outputType(0)));
  call.output(0) = variable.value;
  return {};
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

static Result<KernelPointer> createAssign(const KernelSetup &setup) {
  return makeKernel(Effort::Constant, [declared = setup.integers("shape")](const Call &call) {
    auto &variable = call.input(0).object<Variable>();
    Tensor value = call.takeInput(1);
    TensorType type{value.type(), declared};
    if (!type.admits(value.shape()))
      return invalidArgument("cannot assign ", value.tensorType().str(), " to variable '",
                             variable.name, "' of type ", type.str());
    std::scoped_lock lock(variable.mutex);
    // Another program's variable of the same name must not be overwritten by accident.
    if (variable.value.type() != ElementType::None)
      DTF_TRY(variable.checkHolds(type));
    variable.value = std::move(value);
    ++variable.numReplacements;
    ++variable.version;
    return Status();
  });
}

static Result<KernelPointer> createAssignRows(const KernelSetup &setup) {
  auto how = static_cast<Combining>(setup.integer("combining"));
  return makeKernel(Effort::PerElement,
                    [how, declared = setup.integers("shape")](const Call &call) {
                      auto &variable = call.input(0).object<Variable>();
                      std::scoped_lock lock(variable.mutex);
                      DTF_TRY(variable.checkHolds({call.input(2).type(), declared}));
                      ++variable.version;
                      return scatterRows(how, variable.value, call.input(1), call.input(2));
                    });
}

void addVariableKernels(KernelTable &table) {
  table["variable"] = createVariable;
  table["assign"] = createAssign;
  table["assign_rows"] = createAssignRows;
  table["read"] = createSimple<Effort::Constant, read>;
  table["version"] = createSimple<Effort::Constant, versionOf>;
  table["is_initialized"] = createSimple<Effort::Constant, isInitialized>;
}

} // namespace dtf
