#include "Frame.h"
#include "Runner.h"

namespace dtf {

void Step::start(std::shared_ptr<const Executable> program, Values feeds, Callback done,
                 StepContext given) {
  told = std::move(given);
  Runner::Scope scope;
  executable = std::move(program);
  callback = std::move(done);
  self = shared_from_this();
  if (!executable->devices.empty())
    if (Status status = beginOnDevices(); !status.ok())
      fail(status);
  // The extra count keeps the step from ending before all its partitions have begun.
  partitionsLeft = executable->partitions.size() + 1;
  for (const std::unique_ptr<Block> &partition : executable->partitions)
    Frame::enter(*partition, *this, std::exchange(feeds, {}), Call(), 0);
  partitionEnded({});
}

Status Step::beginOnDevices() {
  if (!told.devices)
    told.devices = std::make_shared<DeviceRuns>();
  while (told.devices->size() < executable->devices.size()) {
    DTF_ASSIGN(std::shared_ptr<DeviceRun> run,
               executable->devices[told.devices->size()]->beginRun());
    told.devices->push_back(std::move(run));
  }
  hasDeviceWork = true;
  return {};
}

/// Each device counts as one more partition.
void Step::endOnDevices() {
  std::shared_ptr<DeviceRuns> devices = told.devices;
  bool hasSequel = told.hasSequel && !hasFailed();
  partitionsLeft = devices->size();
  for (const std::shared_ptr<DeviceRun> &run : *devices) {
    run->endStep(hasSequel, [this](const Status &status) {
      if (!status.ok())
        fail(status);
      partitionEnded({});
    });
  }
}

void Step::partitionEnded(Values results) {
  if (!results.empty())
    fetches = std::move(results);
  if (partitionsLeft.fetch_sub(1, std::memory_order_acq_rel) > 1)
    return;
  if (std::exchange(hasDeviceWork, false))
    return endOnDevices();
  told.devices.reset();
  std::shared_ptr<Step> keep = std::move(self);
  Status status;
  {
    std::scoped_lock lock(mutex);
    status = failure;
  }
  std::exchange(callback, nullptr)(status, std::move(fetches));
}

void Step::wakeOnFailure(std::shared_ptr<Waitable> place) {
  std::scoped_lock lock(mutex);
  waitedAt.insert(std::move(place));
}

void Step::fail(const Status &status) {
  std::vector<Call> waiters;
  std::set<std::shared_ptr<Waitable>> places;
  {
    std::scoped_lock lock(mutex);
    if (!failure.ok())
      return;
    failure = status;
    failed = 1;
    for (auto &[number, channel] : channels)
      if (channel.waiter)
        waiters.push_back(*channel.waiter);
    channels.clear();
    places.swap(waitedAt);
  }
  for (const std::shared_ptr<Waitable> &place : places)
    place->wake();
  for (const Call &waiter : waiters)
    waiter.finish({});
}

void Step::cancel(const Status &status) {
  {
    std::scoped_lock lock(mutex);
    if (cancellation.ok())
      cancellation = status;
    if (deferrals > 0)
      return;
  }
  fail(status);
}

bool Step::deferCancel() {
  std::scoped_lock lock(mutex);
  if (!failure.ok() || (!cancellation.ok() && deferrals == 0))
    return false;
  ++deferrals;
  return true;
}

void Step::allowCancel() {
  std::unique_lock lock(mutex);
  Status due = --deferrals == 0 ? cancellation : Status();
  lock.unlock();
  if (!due.ok())
    fail(due);
}

Waits Step::listWaits() {
  Waits waits;
  std::unique_lock lock(mutex);
  for (const auto &[number, channel] : channels)
    if (channel.waiter)
      waits.emplace_back(channel.waiter->place(), "its transfer from another device");
  std::set<std::shared_ptr<Waitable>> places = waitedAt;
  lock.unlock();
  for (const std::shared_ptr<Waitable> &place : places)
    place->listWaitsOf(*this, waits);
  return waits;
}

static void finishWith(const Call &call, Tensor value) {
  if (call.numOutputs() > 0)
    call.output(0) = std::move(value);
  call.finish({});
}

void Step::deliver(uint64_t channel, Tensor value) {
  std::unique_lock lock(mutex);
  if (hasFailed())
    return;
  Channel &state = channels[channel];
  std::optional<Call> waiter = std::exchange(state.waiter, std::nullopt);
  if (!waiter) {
    state.arrived.push_back(std::move(value));
    return;
  }
  lock.unlock();
  finishWith(*waiter, std::move(value));
}

void Step::receive(uint64_t channel, const Call &call) {
  std::unique_lock lock(mutex);
  Tensor value;
  if (!hasFailed()) {
    Channel &state = channels[channel];
    if (state.arrived.empty()) {
      state.waiter = call;
      return;
    }
    value = std::move(state.arrived[state.taken++]);
    if (state.taken * 2 >= state.arrived.size())
      state.arrived.erase(state.arrived.begin(),
                          state.arrived.begin() + std::exchange(state.taken, 0));
  }
  lock.unlock();
  finishWith(call, std::move(value));
}

} // namespace dtf
