#include "Queue.h"

namespace dtf::gpu {

/// A longer batch would leave the GPU idle for too long while it gathers.
static constexpr size_t kMaxCommands = 1024;
/// A step that finds the GPU idle gives it work early, in batches that grow from this length.
static constexpr size_t kFirstCommands = 64, kMoreCommands = 32;

Result<std::unique_ptr<Queue>> Queue::open(Context context, bool timesSteps) {
  DTF_ASSIGN(Owned<Stream> stream, makeStream());
  DTF_ASSIGN(Owned<Stream> recorder, makeStream());
  std::unique_ptr<Queue> queue(new Queue(context, std::move(stream), std::move(recorder)));
  for (Owned<Event> &end : queue->ends) {
    DTF_ASSIGN(end, makeEvent());
  }
  if (timesSteps)
    queue->timer.emplace();
  queue->waiter = std::thread(&Queue::runCallbacks, queue.get());
  return queue;
}

void Queue::flushSoon() {
  // The queue outlives every thread's turn, so the runner need not own it.
  if (!std::exchange(willFlush, true))
    Runner::flushSoon({std::shared_ptr<void>(), static_cast<Flushable *>(this)});
}

void Queue::add(absl::FunctionRef<void(Commands &)> write, std::span<const Rescue> rescues) {
  const Author::Scope &writer = Author::Scope::current();
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  // The room comes first, so that no command is ever without its author.
  Contribution &added = contributions.emplace_back(
      Contribution{commands.size(), writer.author, writer.place, {rescues.begin(), rescues.end()}});
  write(commands);
  added.endCommand = commands.size();
  writer.author->lastBatch = latestBatch = issuedBatch + 1;
  if (commands.size() < std::min(mostCommands, kMaxCommands))
    return flushSoon();
  mostCommands = commands.size() + kMoreCommands;
  submitLocked();
}

Status Queue::issueNow(absl::FunctionRef<Status()> write) {
  auto author = std::make_shared<Author>();
  {
    Author::Scope scope(author);
    DTF_TRY(write());
  }
  if (!hasIssuedAllOf(*author))
    submit();
  DTF_TRY(health());
  return author->refusal();
}

/// After a sticky error every call returns that error, so a query tells, whichever library failed.
Status Queue::ifSticky(const Status &status) const {
  if (status.ok())
    return {};
  int result = driver().streamQuery.raw(stream.get());
  return result == 0 || result == Driver::kNotReady ? Status() : status;
}

void Queue::breakOn(const Status &status) {
  if (status.ok() || isBroken)
    return;
  failure = Status(status.code(),
                   "the GPU has failed, and its task must be restarted: ", status.message());
  isBroken = true;
}

Status Queue::issueEach() {
  size_t begin = 0;
  for (const auto &[end, author, place, rescues] : contributions) {
    Status status = author->isRefused ? Status() : commands.issue(stream.get(), begin, end);
    begin = end;
    DTF_TRY(ifSticky(status));
    if (!status.ok()) {
      author->reason = place ? status.within(*place) : status;
      author->isRefused = true;
    }
    if (author->isRefused)
      for (auto [to, from, bytes] : rescues)
        DTF_TRY(driver().memcpyDtoD(to, from, bytes, stream.get()).within("a variable was lost"));
  }
  return {};
}

Status Queue::issue(Batch batch, bool mayGoUnmarked) {
  constexpr std::chrono::milliseconds shortTime(1);
  if (batch > kMaxInFlight)
    DTF_TRY(ifSticky(synchronize(batch - kMaxInFlight)));
  bool dropsAny = std::ranges::any_of(
      contributions, [](const Contribution &each) { return each.author->isRefused.load(); });
  bool isReplayed = !dropsAny && graphs.replay(commands, stream.get());
  if (!isReplayed)
    DTF_TRY(issueEach());
  if (timer && commands.size() >= GraphCache::kFewestWorthAGraph)
    timer->noteBatch(isReplayed);
  // Pinned memory is free again only after a wait, so without one the addresses would not repeat.
  if (mayGoUnmarked && isReplayed && !commands.hasHostCopies() &&
      batch - markedBatch < kMaxInFlight / 2 && Clock::now() - lastMark < shortTime)
    return {};
  return mark(batch);
}

Status Queue::mark(Batch batch) {
  if (markedBatch == batch)
    return {};
  if (!driver().eventRecord(ends[batch % kMaxInFlight].get(), stream.get()).ok()) {
    // The event still stands for an earlier batch, so nobody may rely on it.
    DTF_TRY(driver().streamSynchronize(stream.get()));
    completedBatch = batch;
  }
  for (Batch covered = markedBatch + 1; covered <= batch; ++covered)
    markers[covered % kMaxInFlight] = batch;
  markedBatch = batch;
  lastMark = Clock::now();
  return {};
}

void Queue::submitLocked(bool mayGoUnmarked) {
  willFlush = false;
  if (latestBatch == issuedBatch)
    return;
  if (ContextScope current(context); !isBroken)
    breakOn(issue(latestBatch, mayGoUnmarked));
  commands.clear();
  contributions.clear();
  std::scoped_lock lock(callbacksMutex);
  ++issuedBatch;
  if (!callbacks.empty())
    changed.notify_one();
}

Queue::Batch Queue::submit() {
  std::scoped_lock lock(mutex);
  submitLocked();
  return issuedBatch;
}

bool Queue::endStep(bool runsAhead, bool mayGoUnwatched) {
  std::scoped_lock lock(mutex);
  submitLocked(mayGoUnwatched);
  mostCommands = runsAhead ? kMaxCommands : kFirstCommands;
  bool isWatched = !mayGoUnwatched || isBroken || markedBatch == issuedBatch;
  if (timer) {
    ContextScope current(context);
    timer->endStep(isWatched ? stream.get() : nullptr);
  }
  return isWatched;
}

Status Queue::synchronize(Batch batch) {
  Batch known = completedBatch;
  if (known >= batch)
    return {};
  ContextScope current(context);
  // If the event has been used again meanwhile, this only waits longer than it must.
  DTF_TRY(awaitEvent(ends[markers[batch % kMaxInFlight] % kMaxInFlight].get()));
  while (known < batch && !completedBatch.compare_exchange_weak(known, batch)) {
  }
  return {};
}

Status Queue::wait(Batch batch) {
  if (batch > markedBatch) {
    std::scoped_lock lock(mutex);
    if (ContextScope current(context); !isBroken)
      breakOn(mark(issuedBatch));
  }
  Status status = synchronize(batch);
  if (!status.ok()) {
    std::scoped_lock lock(mutex);
    ContextScope current(context);
    breakOn(ifSticky(status));
  }
  DTF_TRY(health());
  return status;
}

void Queue::whenDone(Batch batch, StatusCallback done) {
  if (std::scoped_lock lock(callbacksMutex); !hasStopped) {
    callbacks.emplace_back(batch, std::move(done));
    if (batch <= issuedBatch)
      changed.notify_one();
    return;
  }
  submit();
  done(wait(batch));
}

void Queue::whileIdle(absl::FunctionRef<void()> release) {
  std::scoped_lock lock(mutex);
  submitLocked();
  ContextScope current(context);
  if (!isBroken)
    breakOn(mark(issuedBatch));
  breakOn(ifSticky(synchronize(issuedBatch)));
  graphs.clear();
  release();
}

Status Queue::signal(Event event) {
  std::scoped_lock lock(mutex);
  submitLocked();
  DTF_TRY(health());
  ContextScope current(context);
  return driver().eventRecord(event, stream.get());
}

Status Queue::await(Event event) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  ContextScope current(context);
  DTF_TRY(driver().streamWaitEvent(stream.get(), event, 0));
  // Even a batch without commands must now stand for the wait.
  latestBatch = issuedBatch + 1;
  flushSoon();
  return {};
}

std::vector<TimedStep> Queue::timedSteps() {
  std::scoped_lock lock(mutex);
  ContextScope current(context);
  return timer ? timer->steps() : std::vector<TimedStep>();
}

std::set<std::string> Queue::graphFailures() {
  std::scoped_lock lock(mutex);
  return graphs.failures();
}

void Queue::runCallbacks() {
  std::unique_lock lock(callbacksMutex);
  while (true) {
    changed.wait(lock, [&] {
      return callbacks.empty() ? stopping : callbacks.front().first <= issuedBatch;
    });
    hasStopped = callbacks.empty();
    if (hasStopped)
      return;
    auto [batch, done] = std::move(callbacks.front());
    callbacks.pop_front();
    lock.unlock();
    std::exchange(done, nullptr)(wait(batch));
    lock.lock();
  }
}

void Queue::stop() {
  submit();
  {
    std::scoped_lock lock(callbacksMutex);
    stopping = true;
  }
  changed.notify_one();
  if (waiter.joinable())
    waiter.join();
}

} // namespace dtf::gpu
