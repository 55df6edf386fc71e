// Instructions through which tensors and effects enter and leave a GPU.

#include "../Kernels/Kernels.h"
#include "../Weights/Constant.h"
#include "Kernels.h"

#include "dtf/Formats/TensorText.h"
#include "dtf/Runtime/Step.h"

namespace dtf::gpu {
namespace {

/// Ends a call after a wait. A failure on the GPU names its own place.
bool failsWith(const Call &call, const Status &status) {
  if (status.ok())
    return false;
  call.step().fail(status);
  call.finish({});
  return true;
}

void finishWith(const Call &call, Result<Tensor> result) {
  if (result.ok())
    call.output(0) = std::move(*result);
  call.finish(result.status());
}

class ConstantKernel : public GpuKernel {
public:
  ConstantKernel(const KernelSetup &setup, const instr::GpuConstant &attributes)
      : GpuKernel(setup) {
    Result<std::shared_ptr<Constant>> found = constantOf(setup, attributes.index);
    if (readiness = found.status(); !found.ok())
      return;
    constant = *found;
    if (constant->hasValue())
      readiness = upload();
  }

  int64_t cost(const Call &call) const override {
    return isUploaded ? GpuKernel::cost(call) : kHandOverCost;
  }

private:
  /// The host then has no need of its copy.
  Status upload() const {
    std::scoped_lock lock(mutex);
    if (isUploaded)
      return {};
    DTF_ASSIGN(Tensor onHost, constant->value());
    DTF_ASSIGN(value, device.resident(onHost));
    constant.reset();
    isUploaded = true;
    return {};
  }

  Status run(const Call &call) const override {
    if (!isUploaded)
      DTF_TRY(upload());
    call.output(0) = value;
    return {};
  }

  mutable std::mutex mutex;
  mutable std::shared_ptr<Constant> constant;
  mutable Tensor value;
  mutable std::atomic<bool> isUploaded = false;
};

class UploadKernel : public GpuKernel {
public:
  using GpuKernel::GpuKernel;

  int64_t cost(const Call &call) const override {
    const Tensor &value = call.input(0);
    return value.device() || value.byteSize() < kLargeCopyBytes ? 0 : value.size();
  }
  bool acceptsUndefined() const override { return true; }

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(call.output(0), device.resident(call.takeInput(0)));
    return {};
  }
};

class DownloadKernel : public Kernel, public Launcher {
public:
  using Launcher::Launcher;

  void start(const Call &call) const override {
    if (call.input(0).type() == ElementType::Nested)
      return downloadItems(call);
    if (!call.input(0).device()) {
      call.output(0) = call.takeInput(0);
      return call.finish({});
    }
    // What came from another GPU of this task is still in its memory.
    auto &owner = static_cast<Device &>(*call.input(0).device());
    Result<std::function<Result<Tensor>()>> begun = owner.beginDownload(call.input(0));
    if (!begun.ok())
      return call.finish(begun.status());

    auto complete = [call, take = std::move(*begun)] { finishWith(call, take()); };
    auto onReady = [call, complete = std::move(complete)](const Status &status) {
      if (failsWith(call, status))
        return;
      if (call.input(0).byteSize() >= kLargeCopyBytes)
        call.step().pool().schedule(complete);
      else
        complete();
    };
    if (&owner == &device)
      runOf(call).settle(std::move(onReady));
    else
      owner.queue().whenDone(owner.queue().latest(), std::move(onReady));
  }

  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return true; }

private:
  void downloadItems(const Call &call) const {
    runOf(call).settle([call](const Status &status) {
      if (!failsWith(call, status))
        call.step().pool().schedule([call] { finishWith(call, call.takeInput(0).toHost()); });
    });
  }
};

class ReadKernel : public GpuKernel {
public:
  using GpuKernel::GpuKernel;

private:
  Status run(const Call &call) const override {
    auto &variable = call.input(0).object<Variable>();
    std::scoped_lock lock(variable.mutex);
    DTF_TRY(makeResident(variable, call.outputType(0)));
    call.output(0) = variable.value;
    return {};
  }
};

/// Runs the host's instruction of the same name, which moves a tensor without looking into it, once
/// the checks before it are known to have passed.
class EffectKernel : public Kernel, public Launcher {
public:
  EffectKernel(const KernelSetup &setup, const auto &attributes, bool staysInStep)
      : Launcher(setup), staysInStep(staysInStep) {
    Result<KernelPointer> created = dtf::createKernel(setup, attributes);
    if (readiness = created.status(); created.ok())
      host = *created;
  }

  void start(const Call &call) const override {
    Run &run = runOf(call);
    if ((staysInStep && program.isAlone) || !run.hasOpenChecks())
      return host->start(call);
    run.settle([this, call](const Status &status) {
      Runner::Scope scope;
      if (!failsWith(call, status))
        host->start(call);
    });
  }

  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return host->acceptsUndefined(); }

private:
  KernelPointer host;
  bool staysInStep;
};

class AssertKernel : public GpuKernel {
public:
  AssertKernel(const KernelSetup &setup, const instr::GpuAssert &attributes)
      : GpuKernel(setup), code(find(attributes.checkAll)), message(attributes.message) {}

private:
  Status run(const Call &call) const override {
    DTF_ASSIGN(Tensor condition, input(call, 0));
    Values shown;
    for (size_t i = 1; i < call.numInputs(); ++i)
      shown.push_back(call.input(i));
    launchChecked(call, code, gridFor(condition.size()), parametersOf(condition, condition.size()),
                  [this, shown](const FailureReport &) { return describe(shown); });
    return {};
  }

  Status describe(const Values &shown) const {
    std::vector<std::string> parts(message.empty() ? 0 : 1, message);
    for (const Tensor &value : shown) {
      DTF_ASSIGN(Tensor copy, value.toHost());
      parts.push_back(formatTensor(copy, 100));
    }
    return invalidArgument(strJoin(parts, " "));
  }

  Function code;
  std::string message;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuConstant &attributes) {
  return create<ConstantKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuUpload &) {
  return create<UploadKernel>(setup);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuDownload &) {
  return create<DownloadKernel>(setup);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuRead &) {
  return create<ReadKernel>(setup);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuAssign &attributes) {
  return create<EffectKernel>(setup, attributes, /*staysInStep=*/false);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuSend &attributes) {
  return create<EffectKernel>(setup, attributes, /*staysInStep=*/true);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuAssert &attributes) {
  return create<AssertKernel>(setup, attributes);
}

} // namespace dtf::gpu
