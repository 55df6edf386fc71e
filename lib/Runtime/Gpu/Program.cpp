#include "Program.h"

#include "dtf/Support/OutOfMemory.h"

#include <algorithm>

namespace dtf::gpu {

/// Each may hold tensors for its message, and a loop makes any number of them.
static constexpr size_t kMaxOpenChecks = 1024;

Program::Program(Devices &devices, int gpu, std::string name,
                 const google::protobuf::RepeatedPtrField<proto::Code> &code)
    : device(devices.at(gpu)), loaders(devices.loaders), name(std::move(name)) {
  std::ranges::copy_if(code, std::back_inserter(choices),
                       [](const proto::Code &each) { return isGpuCode(each.instruction_set()); });
}

Status Program::load() {
  std::scoped_lock lock(loading);
  if (isPrepared())
    return {};
  DTF_TRY(device.open());
  DTF_TRY(device.queue().health());
  DTF_ASSIGN(module, device.modules().load(choices));
  for (auto &[kernel, function] : kernels) {
    DTF_ASSIGN(function, device.modules().find(module.get(), kernel));
  }
  // Each goes when it has succeeded, and with it the host's copy of a constant.
  for (; !preparations.empty(); preparations.pop_back())
    DTF_TRY(preparations.back()());
  choices = {};
  hasPrepared.store(true, std::memory_order_release);
  return {};
}

void Program::prepare(StatusCallback done) {
  if (isPrepared())
    return done({});
  loaders.run([self = shared_from_this(), done = std::move(done)] {
    done(orOutOfMemory([&] { return self->load(); }).within("cannot use ", self->name));
  });
}

Result<std::shared_ptr<DeviceRun>> Program::beginRun() {
  DTF_TRY(device.queue().health().within("cannot use ", name));
  FailureRecord record;
  if (std::scoped_lock lock(mutex); !records.empty()) {
    record = std::move(records.back());
    records.pop_back();
  }
  bool isFresh = !record.report.lease;
  if (isFresh) {
    DTF_ASSIGN(record.flag, device.allocate(ElementType::I32, {}));
    DTF_ASSIGN(record.report, device.allocatePinned(sizeof(FailureReport)));
    *pointerTo<FailureReport>(record.report.address) = {};
  }
  auto run = std::make_shared<Run>(shared_from_this(), std::move(record));
  if (Author::Scope scope(run->author); isFresh)
    device.queue().add(
        [&](Commands &commands) { commands.zero(addressOf(run->failureFlag()), sizeof(int32_t)); });
  return std::shared_ptr<DeviceRun>(run);
}

Run::~Run() {
  if (!open.empty() || !failure.ok() || !program->device.queue().hasIssuedAllOf(*author) ||
      !author->refusal().ok())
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
  parameters.add(writing(failureFlag()));
  parameters.add(Access{record.report.address, sizeof(FailureReport), true});
  parameters.add(number);
  queue.add([&](Commands &commands) { commands.launch(function, grid, parameters); });
  open.push_back({number, std::move(describe)});
  if (open.size() < kMaxOpenChecks)
    return;
  lock.unlock();
  // A failure is kept for whoever settles next.
  if (Mark until = mark(); queue.wait(queue.submit()).ok())
    (void)outcome(until);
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
  return failure.ok() ? author->refusal() : failure;
}

void Run::settle(Mark until, StatusCallback done) {
  program->device.queue().whenDone(
      until.batch,
      [self = shared_from_this(), until, done = std::move(done)](const Status &status) mutable {
        Status result = status.ok() ? self->outcome(until) : status;
        // The next run should find this one's record free.
        self.reset();
        done(result);
      });
}

void Run::settle(StatusCallback done) { settle(mark(), std::move(done)); }

/// Lets the thread write what other commands it can first, so that the batch stays whole.
class Run::Confirmation : public Flushable {
public:
  /// The step keeps the run until `done` has been called.
  Confirmation(Run &run, StatusCallback done) : run(run), done(std::move(done)) {}

  void flush() override {
    run.program->device.queue().submit();
    run.confirmIssued(std::move(done));
  }

private:
  Run &run;
  StatusCallback done;
};

void Run::confirm(StatusCallback done) {
  Runner::Scope scope;
  if (program->device.queue().hasIssuedAllOf(*author))
    confirmIssued(std::move(done));
  else
    Runner::flushSoon(std::make_shared<Confirmation>(*this, std::move(done)));
}

void Run::confirmIssued(StatusCallback done) {
  std::unique_lock lock(mutex);
  bool isInDoubt = !open.empty() || !failure.ok();
  lock.unlock();
  Status health = program->device.queue().health();
  if (isInDoubt)
    settle(std::move(done));
  else
    done(health.ok() ? author->refusal() : health);
}

void Run::endStep(bool hasSequel, StatusCallback done) {
  bool runsAhead = hasSequel && program->isAlone;
  Mark now = mark();
  std::unique_lock lock(mutex);
  parity ^= 1;
  lastNumber = 0;
  // Without checks, only the GPU as a whole can fail, and the next wait finds that too.
  bool mayGoUnwatched = runsAhead && open.empty() && failure.ok();
  lock.unlock();
  if (!program->device.queue().endStep(runsAhead, mayGoUnwatched))
    return done(author->refusal());
  Mark before = std::exchange(previousStep, now);
  settle(runsAhead ? before : now, std::move(done));
}

} // namespace dtf::gpu
