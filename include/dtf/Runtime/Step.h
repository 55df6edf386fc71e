#ifndef DTF_RUNTIME_STEP_H
#define DTF_RUNTIME_STEP_H

#include "dtf/Runtime/Kernel.h"

#include <absl/container/flat_hash_map.h>

namespace dtf {

class Journal;
class Sequence;
class Tracer;
class StepSequencer;
namespace proto {
class Notes;
} // namespace proto

/// Carries a step's tensors to other tasks.
class Outlet {
public:
  virtual ~Outlet() = default;
  virtual Status send(const std::string &task, uint64_t step, uint64_t channel, Tensor value) = 0;
  /// Tells the sender of a channel that some of what it sent has been taken.
  virtual void credit(const std::string &task, uint64_t step, uint64_t channel, uint64_t bytes) {}
};

/// Ops that are waiting, and in words, what for.
using Waits = std::vector<std::pair<std::string, std::string>>;

/// Something that calls wait at.
class Waitable {
public:
  virtual ~Waitable() = default;
  /// Must finish the calls whose steps have failed.
  virtual void wake() = 0;
  virtual void listWaitsOf(const Step &step, Waits &waits) {}
};

/// What the run says of one of its steps, to each task that takes part.
struct StepContext {
  std::optional<uint64_t> number;
  uint32_t replica = 0;
  bool wantsSummaries = false, wantsSpans = false;
  /// Gets those just before the step ends.
  std::function<void(proto::Notes &)> onNotes;
  /// Another step of the run follows at once, and gets the same `devices`.
  bool hasSequel = false;
  /// If it is null or empty, the step begins them.
  std::shared_ptr<DeviceRuns> devices;
  /// Where steps overlap: this one's turns, and unless it has ended, those of the step before.
  std::shared_ptr<StepSequencer> sequencer, earlierSequencer;
  /// In a pipeline, the steps are numbered as they begin.
  uint64_t position = 0;
  /// Null unless the step belongs to a job.
  std::shared_ptr<Journal> journal;
  /// Null unless the step belongs to a sequence. It has then begun there.
  std::shared_ptr<Sequence> sequence;
};

/// One run of an executable on one task. Tensors may be delivered before it starts.
class Step : public std::enable_shared_from_this<Step> {
public:
  using Callback = std::function<void(const Status &, Values fetches)>;

  Step(uint64_t id, ThreadPool &pool, Outlet &outlet) : id(id), threads(pool), outlet(outlet) {}

  /// Calls `done` once, when no kernel of the step is running or waiting.
  void start(std::shared_ptr<const Executable> program, Values feeds, Callback done,
             StepContext given = {});
  const StepContext &context() const { return told; }
  uint64_t identity() const { return id; }
  DeviceRun &runOn(const DeviceProgram &device) const { return *(*told.devices)[device.index]; }
  /// Null unless the step's spans are wanted.
  Tracer *tracer() const { return spans.get(); }
  void addSummary(const std::string &summary);
  /// Wakes what waits and skips what has not begun. The first failure is the step's status.
  void fail(const Status &status);
  /// As `fail`, for a failure on another task. It takes effect once nothing defers it.
  void cancel(const Status &status);
  /// Around work that must not stop half-way. Returns false, and defers nothing, if it is too late.
  bool deferCancel();
  void allowCancel();
  bool hasFailed() const { return failed.load(std::memory_order_relaxed) != 0; }
  /// A call that is about to wait asks for this first, and looks at `hasFailed` after.
  void wakeOnFailure(std::shared_ptr<Waitable> place);
  Waits listWaits();
  /// Those among them that only another step can end.
  Waits listResourceWaits();
  /// What generated code polls.
  void *failureFlag() { return &failed; }

  /// A channel delivers in order, which is what matches the turns of a loop on two devices.
  void deliver(uint64_t channel, Tensor value);
  /// In both, `peer` is the task at the other end, and is empty for this one.
  /// Finishes `call` with the channel's next tensor, now or when it comes.
  void receive(const std::string &peer, uint64_t channel, const Call &call);
  /// Finishes `call` at once, unless the receiver is far behind on the channel's earlier tensors.
  void send(const std::string &peer, uint64_t channel, Tensor value, const Call &call);
  void onCredit(uint64_t channel, uint64_t bytes);

  ThreadPool &pool() const { return threads; }
  const std::shared_ptr<MemoryGate> &gate() const { return executable->gate; }
  /// Where the work of an instruction stands among that of the program's other steps.
  JobRank rankOf(const Instruction &instruction) const {
    return {executable->stepsInFlight > 0 ? executable.get() : nullptr,
            {told.position, instruction.firstOutputSlot}};
  }

private:
  friend struct Frame;

  struct Channel {
    Values arrived;
    size_t taken = 0;
    std::optional<Call> waiter;
    const std::string *source = nullptr;
    /// Taken here, but not yet credited to the sender.
    uint64_t uncredited = 0;

    /// Sent from here and not yet credited; and of that, the latest tensor.
    uint64_t unsettled = 0, latest = 0;
    std::optional<Call> sender;
  };

  void enterPartitions(Values feeds);
  Status beginOnDevices();
  void endOnDevices();
  void partitionEnded(Values results);
  void handOver(uint64_t channel, const Call &call, Tensor value,
                std::unique_lock<std::mutex> lock);

  const uint64_t id;
  ThreadPool &threads;
  Outlet &outlet;
  std::shared_ptr<const Executable> executable;
  /// Keeps the step alive while it runs.
  std::shared_ptr<Step> self;
  Callback callback;
  StepContext told;
  bool hasDeviceWork = false;
  std::shared_ptr<Tracer> spans;
  std::string summaries;
  Values fetches;
  std::atomic<size_t> partitionsLeft = 0;
  std::atomic<int32_t> failed = 0;

  std::mutex mutex;
  Status failure, cancellation;
  int deferrals = 0;
  std::set<std::shared_ptr<Waitable>> waitedAt;
  absl::flat_hash_map<uint64_t, Channel> channels;
};

} // namespace dtf

#endif // DTF_RUNTIME_STEP_H
