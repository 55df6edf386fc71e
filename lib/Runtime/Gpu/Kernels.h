// The instructions of a GPU, which are named `gpu.` and then as the CPU's. Each only adds commands
// to the queue. The compiler names the generated kernels that it needs in its attributes;
// lib/Target/Gpu/Builtins.h lists their parameters.

#ifndef DTF_RUNTIME_GPU_KERNELS_H
#define DTF_RUNTIME_GPU_KERNELS_H

#include "Program.h"

#include "dtf/Formats/Instructions.h"
#include "dtf/Runtime/Kernel.h"

namespace dtf::gpu {

/// Each instruction has an overload, beside its kernel. One that is missing fails the link.
#define DTF_DECLARE(Name)                                                                          \
  Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Name &attributes);
DTF_GPU_INSTRUCTIONS(DTF_DECLARE)
#undef DTF_DECLARE

inline int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// A grid with a thread for each item, as far as that goes.
inline Grid gridFor(int64_t items) {
  return {std::clamp<int64_t>(divideUp(items, kThreadsPerBlock), 1, kMaxBlocks)};
}

/// Where an instruction writes a variable's new value. That is in place, unless a snapshot is in
/// use. A small variable then takes turns between two blocks, so that a step's addresses repeat.
class Destination {
public:
  static constexpr size_t kMaxSpareBytes = 1 << 20;

  Result<Tensor> replacing(const Tensor &old, Device &device);

private:
  std::mutex mutex;
  Tensor spare;
};

/// What the code of any instruction needs of its GPU.
class Launcher {
public:
  explicit Launcher(const KernelSetup &setup);

  /// Whether the instruction could be set up.
  Status readiness;

protected:
  KernelRef find(const std::string &kernel) const { return program.need(kernel); }
  /// Null if the compiler has seen that the instruction needs no such kernel.
  KernelRef findIfNamed(const std::optional<std::string> &kernel) const {
    return kernel ? find(*kernel) : nullptr;
  }
  /// Keeps the first failure.
  void require(const Status &status) { readiness = readiness.ok() ? status : readiness; }

  Run &runOf(const Call &call) const;
  /// Calls `write`, whose commands then belong to the call's run.
  Status asPartOf(const Call &call, absl::FunctionRef<Status()> write) const;
  /// The input, which is copied to the GPU if it is not there.
  Result<Tensor> input(const Call &call, size_t index) const {
    return device.resident(call.input(index));
  }
  Status allocateOutput(const Call &call, size_t index, Shape shape) const;
  /// Checks the variable's type, and moves its value to the GPU. The caller holds its mutex.
  Status makeResident(Variable &variable, const TensorType &type) const;
  Status makeUnshared(Tensor &tensor) const;
  void clear(const Tensor &tensor) const;

  void launch(KernelRef kernel, Grid grid, const Parameters &parameters,
              std::span<const Rescue> rescues = {}) const;
  void launchChecked(const Call &call, KernelRef kernel, Grid grid, Parameters parameters,
                     Run::Describe describe) const;

  Program &program;
  Device &device;

private:
  const std::string place;
};

/// An instruction that ends as soon as it has added its commands.
class GpuKernel : public Kernel, public Launcher {
public:
  using Launcher::Launcher;

  void start(const Call &call) const override {
    call.finish(asPartOf(call, [&] { return run(call); }));
  }
  int64_t cost(const Call &) const override { return 0; }

protected:
  virtual Status run(const Call &call) const = 0;
};

template <typename T>
Result<KernelPointer> create(const KernelSetup &setup, const auto &...settings) {
  if (!setup.device)
    return Status(StatusCode::DataLoss, "a GPU's instruction is on another device");
  auto kernel = std::make_shared<T>(setup, settings...);
  DTF_TRY(kernel->readiness);
  return KernelPointer(kernel);
}

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_KERNELS_H
