#include "Frame.h"
#include "Journal.h"
#include "Lookahead.h"
#include "Runner.h"
#include "Tracer.h"

namespace dtf {

void Step::start(std::shared_ptr<const Executable> program, Values feeds, Callback done,
                 StepContext given) {
  told = std::move(given);
  if (told.wantsSpans)
    spans = std::make_shared<Tracer>();
  Runner::Scope scope;
  executable = std::move(program);
  callback = std::move(done);
  self = shared_from_this();
  if (told.journal)
    told.journal->attach(self);
  if (executable->devices.empty() ||
      (!Runner::mustHandOver() &&
       std::ranges::all_of(executable->devices, &DeviceProgram::isPrepared)))
    return enterPartitions(std::move(feeds));
  executable->prepare([this, feeds = std::move(feeds)](const Status &status) {
    if (!status.ok())
      fail(status);
    threads.schedule([this, feeds] { enterPartitions(feeds); });
  });
}

void Step::enterPartitions(Values feeds) {
  Runner::Scope scope;
  if (!executable->devices.empty() && !hasFailed())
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
  if (Runner::mustHandOver())
    return threads.schedule([this] { endOnDevices(); });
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
  if (told.journal)
    told.journal->attach(nullptr);
  std::shared_ptr<Step> keep = std::move(self);
  Status status;
  {
    std::scoped_lock lock(mutex);
    status = failure;
  }
  if (told.onNotes && (spans || !summaries.empty())) {
    proto::Notes notes;
    notes.set_summaries(summaries);
    if (spans)
      spans->moveTo(notes);
    told.onNotes(notes);
  }
  std::exchange(callback, nullptr)(status, std::move(fetches));
}

void Step::addSummary(const std::string &summary) {
  std::scoped_lock lock(mutex);
  summaries += summary;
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
      for (const std::optional<Call> &waiter : {channel.waiter, channel.sender})
        if (waiter)
          waiters.push_back(*waiter);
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
  Waits waits = listResourceWaits();
  std::scoped_lock lock(mutex);
  for (const auto &[number, channel] : channels) {
    if (channel.waiter)
      waits.emplace_back(channel.waiter->place(),
                         "its transfer from " +
                             (channel.source->empty() ? "another device" : *channel.source));
    if (channel.sender)
      waits.emplace_back(channel.sender->place(), "its receiver to catch up");
  }
  return waits;
}

Waits Step::listResourceWaits() {
  Waits waits;
  std::unique_lock lock(mutex);
  std::set<std::shared_ptr<Waitable>> places = waitedAt;
  lock.unlock();
  for (const std::shared_ptr<Waitable> &place : places)
    place->listWaitsOf(*this, waits);
  return waits;
}

// A send waits only for the receiver to take earlier turns' tensors, which cannot depend on this
// turn. So the window bounds what a loop can queue up, and still adds no deadlock.
static constexpr uint64_t kWindowBytes = 16 << 20;

/// Small tensors take room too.
static uint64_t weightOf(const Tensor &value) { return value.byteSize() + 256; }

void Step::send(const std::string &peer, uint64_t channel, Tensor value, const Call &call) {
  uint64_t weight = weightOf(value);
  std::unique_lock lock(mutex);
  Channel &before = channels[channel];
  before.unsettled += before.latest = weight;
  bool mayHaveToWait = before.unsettled - weight > kWindowBytes;
  lock.unlock();

  Status status;
  if (peer.empty()) {
    deliver(channel, std::move(value));
  } else {
    status = outlet.send(peer, id, channel, std::move(value));
    Lookahead::ofThisThread().aimAfter(call);
  }
  if (mayHaveToWait && status.ok()) {
    std::scoped_lock again(mutex);
    if (Channel &state = channels[channel];
        !hasFailed() && state.unsettled > weight + kWindowBytes) {
      state.sender = call;
      return;
    }
  }
  call.finish(status);
}

void Step::onCredit(uint64_t channel, uint64_t bytes) {
  std::unique_lock lock(mutex);
  Channel &state = channels[channel];
  state.unsettled -= std::min(bytes, state.unsettled);
  if (state.unsettled > state.latest + kWindowBytes)
    return;
  std::optional<Call> sender = std::exchange(state.sender, std::nullopt);
  lock.unlock();
  if (sender)
    sender->finish({});
}

void Step::handOver(uint64_t channel, const Call &call, Tensor value,
                    std::unique_lock<std::mutex> lock) {
  Channel &state = channels[channel];
  const std::string &source = *state.source;
  state.uncredited += weightOf(value);
  uint64_t credit = state.uncredited >= kWindowBytes / 2 ? std::exchange(state.uncredited, 0) : 0;
  lock.unlock();
  if (credit > 0 && source.empty())
    onCredit(channel, credit);
  else if (credit > 0)
    outlet.credit(source, id, channel, credit);
  if (call.numOutputs() > 0)
    call.output(0) = std::move(value);
  call.finish({});
}

void Step::deliver(uint64_t channel, Tensor value) {
  std::unique_lock lock(mutex);
  if (hasFailed())
    return;
  Channel &state = channels[channel];
  if (std::optional<Call> waiter = std::exchange(state.waiter, std::nullopt))
    handOver(channel, *waiter, std::move(value), std::move(lock));
  else
    state.arrived.push_back(std::move(value));
}

void Step::receive(const std::string &peer, uint64_t channel, const Call &call) {
  std::unique_lock lock(mutex);
  Channel &state = channels[channel];
  state.source = &peer;
  if (hasFailed())
    return handOver(channel, call, Tensor(), std::move(lock));
  if (state.arrived.empty()) {
    state.waiter = call;
    return;
  }
  Tensor value = std::move(state.arrived[state.taken++]);
  if (state.taken * 2 >= state.arrived.size())
    state.arrived.erase(state.arrived.begin(),
                        state.arrived.begin() + std::exchange(state.taken, 0));
  handOver(channel, call, std::move(value), std::move(lock));
}

} // namespace dtf
