// Instructions through which tensors and effects enter and leave a GPU.

#include "../Kernels/Kernels.h"
#include "../Weights/ParameterStore.h"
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

/// The task's store sends a parameter straight to the GPU. Any other constant is on the host until
/// the program is prepared.
class ConstantKernel : public GpuKernel {
public:
  ConstantKernel(const KernelSetup &setup, const instr::GpuConstant &attributes)
      : GpuKernel(setup) {
    Result<std::shared_ptr<Constant>> found = constantOf(setup, attributes.index);
    if (readiness = found.status(); !found.ok())
      return;
    const Constant &described = **found;
    constant = described.hash.empty()
                   ? std::make_shared<Constant>(described.type, Packing())
                   : setup.target.parameters->find(described.hash, described.type, {}, &device);
    if (described.hasValue())
      program.whenPreparing(std::bind_front(upload, std::ref(device), *found, constant));
  }

private:
  static Status upload(Device &device, const std::shared_ptr<Constant> &from,
                       const std::shared_ptr<Constant> &to) {
    if (to->hasValue())
      return {};
    DTF_ASSIGN(Tensor onHost, from->value());
    DTF_ASSIGN(Tensor copy, device.residentForAll(onHost));
    to->set(std::move(copy));
    return {};
  }

  Status run(const Call &call) const override {
    DTF_ASSIGN(call.output(0), constant->value());
    return {};
  }

  std::shared_ptr<Constant> constant;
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
    DTF_ASSIGN(call.output(0), device.resident(call.takeInput(0), &call.step().pool()));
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
    std::function<Result<Tensor>()> take;
    auto begin = [&]() -> Status {
      DTF_ASSIGN(take, owner.beginDownload(call.input(0), &call.step().pool()));
      return {};
    };
    if (Status status = &owner == &device ? asPartOf(call, begin) : owner.queue().issueNow(begin);
        !status.ok())
      return call.finish(status);
    // The next stage would otherwise wait for all the work that joins this batch.
    if (program.isStage)
      owner.queue().submit();

    auto complete = [call, take = std::move(take)] { finishWith(call, take()); };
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
/// the work before it is known to succeed.
class EffectKernel : public Kernel, public Launcher {
public:
  EffectKernel(const KernelSetup &setup, const auto &attributes) : Launcher(setup) {
    Result<KernelPointer> created = dtf::createKernel(setup, attributes);
    if (readiness = created.status(); created.ok())
      host = *created;
  }

  void start(const Call &call) const override {
    runOf(call).confirm([this, call](const Status &status) {
      Runner::Scope scope;
      if (!failsWith(call, status))
        host->start(call);
    });
  }

  int64_t cost(const Call &) const override { return 0; }
  bool acceptsUndefined() const override { return host->acceptsUndefined(); }

protected:
  KernelPointer host;
};

/// A small value is copied into the variable's memory. So the step need not wait for its checks,
/// and the variable keeps its address.
class AssignKernel : public EffectKernel {
public:
  AssignKernel(const KernelSetup &setup, const instr::GpuAssign &attributes)
      : EffectKernel(setup, attributes), replace(findIfNamed(attributes.replace)) {}

  void start(const Call &call) const override {
    auto &variable = call.input(0).object<Variable>();
    const Tensor &value = call.input(1), &old = variable.value;
    std::unique_lock lock(variable.mutex);
    bool fits = replace && value.device() == &device && old.device() == &device &&
                value.type() == old.type() && value.shape() == old.shape() && value.size() > 0 &&
                value.byteSize() <= Destination::kMaxSpareBytes;
    Status status = fits ? asPartOf(call, [&] { return copyInto(variable, call); }) : Status();
    lock.unlock();
    if (fits)
      call.finish(status);
    else
      EffectKernel::start(call);
  }

private:
  Status copyInto(Variable &variable, const Call &call) const {
    const Tensor &old = variable.value;
    DTF_ASSIGN(Tensor fresh, destination.replacing(old, device));
    Rescue rescue{addressOf(fresh), addressOf(old), old.byteSize()};
    launch(replace, gridFor(old.size()),
           parametersOf(writing(fresh), call.input(1), old, old.size(), runOf(call).failureFlag()),
           std::span(&rescue, rescue.to == rescue.from ? 0 : 1));
    variable.value = std::move(fresh);
    ++variable.numReplacements;
    ++variable.version;
    return {};
  }

  KernelRef replace;
  mutable Destination destination;
};

class SendKernel : public EffectKernel {
public:
  SendKernel(const KernelSetup &setup, const instr::GpuSend &attributes)
      : EffectKernel(setup, attributes), channel(attributes.channel),
        receiver(attributes.toGpu ? &setup.target.gpus->at(static_cast<int>(*attributes.toGpu))
                                  : nullptr) {}

  void start(const Call &call) const override {
    if (program.isAlone)
      return host->start(call);
    if (program.isStage && receiver && receiver != &device && receiver->isOpen() &&
        call.numInputs() > 0 && call.input(0).device() == &device && call.input(0).size() > 0)
      return sendWhenWritten(call);
    EffectKernel::start(call);
  }

private:
  /// A stream runs in order. If the receiver's were told now to wait for this tensor, it would hold
  /// up the work of other steps and micro-batches behind that.
  void sendWhenWritten(const Call &call) const {
    device.queue().submit();
    runOf(call).settle([this, call](const Status &status) {
      Runner::Scope scope;
      if (failsWith(call, status))
        return;
      Result<Tensor> copy = receiver->fetch(call.input(0), /*isWritten=*/true);
      if (copy.ok())
        call.step().send({}, channel, std::move(*copy), call);
      else
        call.finish(copy.status());
    });
  }

  uint64_t channel;
  Device *receiver;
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

  KernelRef code;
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
  return create<AssignKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuSend &attributes) {
  return create<SendKernel>(setup, attributes);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::GpuAssert &attributes) {
  return create<AssertKernel>(setup, attributes);
}

} // namespace dtf::gpu
