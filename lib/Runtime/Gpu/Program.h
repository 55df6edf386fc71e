#ifndef DTF_RUNTIME_GPU_PROGRAM_H
#define DTF_RUNTIME_GPU_PROGRAM_H

#include "Device.h"

#include "dtf/Runtime/DeviceProgram.h"

namespace dtf::gpu {

using Parameters = absl::InlinedVector<uint64_t, 24>;

/// The two halves of `FailureReport`'s protocol.
struct FailureRecord {
  Tensor flag;
  Allocation report;
};

/// An executable's code on one GPU.
class Program : public DeviceProgram, public std::enable_shared_from_this<Program> {
public:
  static Result<std::shared_ptr<Program>> load(Device &device, const Device::Codes &code);

  Result<Function> find(const std::string &kernel) const {
    return device.find(module.get(), kernel);
  }
  Result<std::shared_ptr<DeviceRun>> beginRun() override;

  Device &device;

private:
  friend class Run;

  Program(Device &device, std::shared_ptr<ModuleHandle> module)
      : device(device), module(std::move(module)) {}

  const std::shared_ptr<ModuleHandle> module;
  std::mutex mutex;
  /// Those of runs that ended well, which are still clear.
  std::vector<FailureRecord> records;
};

/// Kernels check their data as they go, and the host learns the outcome when it next waits.
class Run : public DeviceRun, public std::enable_shared_from_this<Run> {
public:
  using Describe = std::function<Status(const FailureReport &)>;

  Run(std::shared_ptr<Program> program, FailureRecord record)
      : program(std::move(program)), record(std::move(record)) {}
  ~Run() override;

  Address failureFlag() const { return addressOf(record.flag); }
  /// Launches a kernel that may fail, adding its three last parameters.
  void launchChecked(Function function, Grid grid, Parameters parameters, Describe describe);
  bool hasOpenChecks();

  /// Calls `done`, on the queue's thread, with the outcome of all work so far.
  void settle(Queue::Callback done);
  void endStep(bool hasSequel, Queue::Callback done) override;

private:
  struct Check {
    int64_t number;
    Describe describe;
  };
  /// A point in the run's work.
  struct Mark {
    Queue::Batch batch = 0;
    uint64_t checks = 0;
  };

  Mark mark();
  void settle(Mark until, Queue::Callback done);
  /// The batch has ended.
  Status outcome(Mark until);

  const std::shared_ptr<Program> program;
  FailureRecord record;

  std::mutex mutex;
  std::deque<Check> open;
  /// How many have left `open`.
  uint64_t numClosed = 0;
  /// Numbers begin again in every other step, so that the commands repeat.
  int64_t lastNumber = 0, parity = 0;
  Mark previousStep;
  Status failure;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_PROGRAM_H
