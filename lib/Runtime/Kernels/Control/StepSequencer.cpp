#include "StepSequencer.h"

#include "../Kernels.h"

namespace dtf {

void StepSequencer::take(int64_t turn, const Call &call) {
  std::unique_lock lock(mutex);
  if (!passed.contains(turn) && !call.step().hasFailed()) {
    waiters.emplace(turn, call);
    return;
  }
  lock.unlock();
  call.finish({});
}

void StepSequencer::pass(int64_t turn) {
  std::unique_lock lock(mutex);
  passed.insert(turn);
  while (auto waiter = waiters.extract(turn)) {
    lock.unlock();
    waiter.mapped().finish({});
    lock.lock();
  }
}

void StepSequencer::wake() {
  // All who wait here are of one step, which has failed.
  std::unique_lock lock(mutex);
  std::multimap<int64_t, Call> woken = std::exchange(waiters, {});
  lock.unlock();
  for (const auto &[turn, call] : woken)
    call.finish({});
}

void StepSequencer::listWaitsOf(const Step &, Waits &waits) {
  std::scoped_lock lock(mutex);
  for (const auto &[turn, call] : waiters)
    waits.emplace_back(call.place(), "its turn after the step before");
}

namespace {

class TakeTurnKernel : public Kernel {
public:
  explicit TakeTurnKernel(int64_t turn) : turn(turn) {}

  void start(const Call &call) const override {
    const std::shared_ptr<StepSequencer> &earlier = call.step().context().earlierSequencer;
    if (!earlier)
      return call.finish({});
    call.step().wakeOnFailure(earlier);
    earlier->take(turn, call);
  }

private:
  int64_t turn;
};

class PassTurnKernel : public Kernel {
public:
  PassTurnKernel(int64_t turn, const DeviceProgram *device) : turn(turn), device(device) {}

  void start(const Call &call) const override {
    if (!device || !call.step().context().sequencer)
      return pass(call);
    // The next step must not build on work that may yet turn out to have failed.
    call.step().runOn(*device).confirm([this, call](const Status &status) {
      if (status.ok())
        return pass(call);
      call.step().fail(status);
      call.finish({});
    });
  }
  int64_t cost(const Call &) const override { return 0; }

private:
  void pass(const Call &call) const {
    if (const std::shared_ptr<StepSequencer> &own = call.step().context().sequencer)
      own->pass(turn);
    call.finish({});
  }

  int64_t turn;
  /// Null on a CPU.
  const DeviceProgram *device;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::TakeTurn &attributes) {
  return KernelPointer(std::make_shared<TakeTurnKernel>(attributes.turn));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::PassTurn &attributes) {
  return KernelPointer(std::make_shared<PassTurnKernel>(attributes.turn, setup.device));
}

} // namespace dtf
