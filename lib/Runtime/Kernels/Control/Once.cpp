// The instruction whose block runs in the first step only.

#include "../../Weights/Panels.h"
#include "../Kernels.h"

#include "dtf/Runtime/Step.h"

#include <list>

namespace dtf {
namespace {

class OnceKernel : public Kernel {
public:
  OnceKernel(std::vector<Packing> packings, const DeviceProgram *device)
      : packings(std::move(packings)), device(device) {}

  void start(const Call &call) const override;
  void resume(const Call &call, size_t, Values results) const override;
  void abandon(const Call &call) const override;
  int64_t cost(const Call &) const override { return 0; }

  bool hasResults() const { return isDone.load(std::memory_order_acquire); }

  void finishWithResults(const Call &call) const {
    for (size_t i = 0; i < kept.size(); ++i)
      call.output(i) = kept[i];
    call.finish({});
  }

private:
  void keep(const Call &call, Values results) const;

  /// For each result.
  const std::vector<Packing> packings;
  /// Null on a CPU.
  const DeviceProgram *const device;
  /// Only the call that runs the block writes these, and others read them after `isDone`.
  mutable Values kept;
  mutable std::atomic<bool> isDone = false;
};

/// Lets one block run at a time, so that only its weights are in memory both before and after the
/// work on them. A process has one queue, as it has one limit on memory. A block waits for no other
/// call, so a wait here always ends.
class OnceQueue : public Waitable {
public:
  static const std::shared_ptr<OnceQueue> &instance() {
    // It is never destroyed, since threads may still use it while the process exits.
    static const auto *queue = new std::shared_ptr<OnceQueue>(std::make_shared<OnceQueue>());
    return *queue;
  }

  void enter(const OnceKernel &kernel, const Call &call) {
    Waiter waiter{&kernel, call};
    call.step().wakeOnFailure(instance());
    std::unique_lock lock(mutex);
    bool needsRun = waiter.needsRun();
    if (needsRun && isBusy) {
      waiters.push_back(waiter);
      return;
    }
    isBusy |= needsRun;
    lock.unlock();
    needsRun ? call.runBlock(0, {}) : waiter.finish();
  }

  /// Starts the next block that a step still needs.
  void leave() {
    std::unique_lock lock(mutex);
    std::list<Waiter> served = takeServed();
    std::optional<Call> next;
    if (!waiters.empty()) {
      next = waiters.front().call;
      waiters.pop_front();
    }
    isBusy = next.has_value();
    lock.unlock();
    finishAll(served);
    if (next)
      next->step().pool().schedule([call = *next] { call.runBlock(0, {}); });
  }

  void wake() override {
    std::unique_lock lock(mutex);
    std::list<Waiter> served = takeServed();
    lock.unlock();
    finishAll(served);
  }

private:
  struct Waiter {
    const OnceKernel *kernel;
    Call call;

    bool needsRun() const { return !kernel->hasResults() && !call.step().hasFailed(); }
    void finish() const {
      kernel->hasResults() ? kernel->finishWithResults(call) : call.finish({});
    }
  };

  /// Those whose results are there, or whose steps have failed. The caller holds the mutex.
  std::list<Waiter> takeServed() {
    std::list<Waiter> served;
    for (auto each = waiters.begin(); each != waiters.end();)
      if (auto waiter = each++; !waiter->needsRun())
        served.splice(served.end(), waiters, waiter);
    return served;
  }

  /// A step may be another task's, so each goes on in its own pool.
  static void finishAll(const std::list<Waiter> &served) {
    for (const Waiter &waiter : served)
      waiter.call.step().pool().schedule([waiter] { waiter.finish(); });
  }

  std::mutex mutex;
  bool isBusy = false;
  std::list<Waiter> waiters;
};

void OnceKernel::start(const Call &call) const {
  hasResults() ? finishWithResults(call) : OnceQueue::instance()->enter(*this, call);
}

void OnceKernel::resume(const Call &call, size_t, Values results) const {
  if (!device)
    return keep(call, std::move(results));
  call.step().runOn(*device).confirm([this, call, results](const Status &status) {
    if (status.ok())
      return keep(call, results);
    call.step().fail(status);
    abandon(call);
  });
}

void OnceKernel::keep(const Call &call, Values results) const {
  call.dropBlock(0);
  kept = std::move(results);
  // Without the memory for that, the products pack as they go.
  for (size_t i = 0; i < kept.size(); ++i)
    if (Result<Tensor> packed = packings[i] ? pack(kept[i], packings[i]) : kept[i]; packed.ok())
      kept[i] = std::move(*packed);
  isDone.store(true, std::memory_order_release);
  OnceQueue::instance()->leave();
  finishWithResults(call);
}

void OnceKernel::abandon(const Call &call) const {
  OnceQueue::instance()->leave();
  call.finish({});
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Once &attributes) {
  const Instruction &instruction = setup.instruction;
  size_t count = instruction.outputs.size();
  if (instruction.blocks[0]->numArguments > 0 || instruction.blocks[0]->results.size() != count ||
      attributes.packedFor.size() != count)
    return Status(StatusCode::DataLoss, "the program is damaged");
  std::vector<Packing> packings;
  for (size_t i = 0; i < count; ++i) {
    DTF_ASSIGN(packings.emplace_back(),
               packingFor(attributes.packedFor[i], instruction.outputs[i].type,
                          setup.target.instructionSet));
  }
  return KernelPointer(std::make_shared<OnceKernel>(std::move(packings), setup.device));
}

} // namespace dtf
