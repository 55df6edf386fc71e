#ifndef DTF_RUNTIME_GPU_PROGRAM_H
#define DTF_RUNTIME_GPU_PROGRAM_H

#include "Devices.h"

#include "dtf/Runtime/DeviceProgram.h"

namespace dtf::gpu {

/// The two halves of `FailureReport`'s protocol.
struct FailureRecord {
  Tensor flag;
  Allocation report;
};

/// Where a kernel's handle is, once its program is prepared.
using KernelRef = const Function *;

/// An executable's code on one GPU.
class Program : public DeviceProgram, public std::enable_shared_from_this<Program> {
public:
  /// `name` is the device's, for errors.
  Program(Devices &devices, int gpu, std::string name,
          const google::protobuf::RepeatedPtrField<proto::Code> &code);

  // Instructions call these two while they are made, to say what preparing must do. A step may be
  // taken more than once, and must own what it uses.
  KernelRef need(const std::string &kernel) { return &kernels[kernel]; }
  void whenPreparing(std::function<Status()> step) { preparations.push_back(std::move(step)); }

  void prepare(StatusCallback done) override;
  bool isPrepared() const override { return hasPrepared.load(std::memory_order_acquire); }
  Result<std::shared_ptr<DeviceRun>> beginRun() override;

  Device &device;

private:
  friend class Run;

  Status load();

  OnDemandThreads &loaders;
  const std::string name;
  std::mutex loading;
  std::atomic<bool> hasPrepared = false;
  /// Both are dropped once it is prepared.
  std::vector<proto::Code> choices;
  std::vector<std::function<Status()>> preparations;
  std::shared_ptr<ModuleHandle> module;
  std::map<std::string, Function> kernels;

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

  const Tensor &failureFlag() const { return record.flag; }
  /// Launches a kernel that may fail, adding its three last parameters.
  void launchChecked(Function function, Grid grid, Parameters parameters, Describe describe);

  /// Calls `done`, on the queue's thread, with the outcome of all work so far.
  void settle(StatusCallback done);
  void confirm(StatusCallback done) override;
  void endStep(bool hasSequel, StatusCallback done) override;

  const std::shared_ptr<Author> author = std::make_shared<Author>();

private:
  class Confirmation;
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
  void settle(Mark until, StatusCallback done);
  /// The driver has been given all work so far.
  void confirmIssued(StatusCallback done);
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
