#include "Program.h"

#include <algorithm>

namespace dtf::gpu {

/// Each may hold tensors for its message, and a loop makes any number of them.
static constexpr size_t kMaxOpenChecks = 1024;

Result<std::shared_ptr<Program>> Program::load(Device &device, const Device::Codes &code) {
  DTF_ASSIGN(std::shared_ptr<ModuleHandle> module, device.load(code));
  return std::shared_ptr<Program>(new Program(device, std::move(module)));
}

Result<std::shared_ptr<DeviceRun>> Program::beginRun() {
  FailureRecord record;
  if (std::scoped_lock lock(mutex); !records.empty()) {
    record = std::move(records.back());
    records.pop_back();
  }
  if (!record.report.lease) {
    DTF_ASSIGN(record.flag, device.allocate(ElementType::I32, {}));
    DTF_ASSIGN(record.report, device.allocatePinned(sizeof(FailureReport)));
    *pointerTo<FailureReport>(record.report.address) = {};
    device.queue().add(
        [&](Commands &commands) { commands.zero(addressOf(record.flag), record.flag.byteSize()); });
  }
  return std::shared_ptr<DeviceRun>(std::make_shared<Run>(shared_from_this(), std::move(record)));
}

Run::~Run() {
  if (!open.empty() || !failure.ok())
    return;
  std::scoped_lock lock(program->mutex);
  program->records.push_back(std::move(record));
}

void Run::launchChecked(Function function, Grid grid, Parameters parameters, Describe describe) {
  Queue &queue = program->device.queue();
  std::unique_lock lock(mutex);
  if (open.empty())
    lastNumber = 0;
  int64_t number = (++lastNumber * 2) + parity;
  parameters.insert(parameters.end(),
                    {failureFlag(), record.report.address, static_cast<uint64_t>(number)});
  queue.add([&](Commands &commands) { commands.launch(function, grid, parameters); });
  open.push_back({number, std::move(describe)});
  if (open.size() < kMaxOpenChecks)
    return;
  lock.unlock();
  // A failure is kept for whoever settles next.
  if (Mark until = mark(); queue.wait(queue.submit()).ok())
    (void)outcome(until);
}

bool Run::hasOpenChecks() {
  std::scoped_lock lock(mutex);
  return !open.empty() || !failure.ok();
}

Run::Mark Run::mark() {
  std::scoped_lock lock(mutex);
  return {program->device.queue().latest(), numClosed + open.size()};
}

Status Run::outcome(Mark until) {
  Runner::Scope scope;
  Queue &queue = program->device.queue();
  auto *report = pointerTo<FailureReport>(record.report.address);
  std::scoped_lock lock(mutex);
  if (failure.ok() && std::atomic_ref(report->check).load() != 0) {
    // A later kernel may be writing the report just now.
    DTF_TRY(queue.wait(queue.submit()));
    auto failed = std::ranges::find(open, report->check, &Check::number);
    failure = failed == open.end() ? Status(StatusCode::Internal, "an unknown check has failed")
                                   : failed->describe(*report);
  }
  for (; numClosed < until.checks; ++numClosed)
    open.pop_front();
  return failure;
}

void Run::settle(Mark until, Queue::Callback done) {
  program->device.queue().whenDone(
      until.batch,
      [self = shared_from_this(), until, done = std::move(done)](const Status &status) mutable {
        Status result = status.ok() ? self->outcome(until) : status;
        // The next run should find this one's record free.
        self.reset();
        done(result);
      });
}

void Run::settle(Queue::Callback done) { settle(mark(), std::move(done)); }

void Run::endStep(bool hasSequel, Queue::Callback done) {
  program->device.queue().submit();
  Mark now = mark();
  {
    std::scoped_lock lock(mutex);
    parity ^= 1;
    lastNumber = 0;
  }
  Mark before = std::exchange(previousStep, now);
  settle(hasSequel && program->isAlone ? before : now, std::move(done));
}

} // namespace dtf::gpu
