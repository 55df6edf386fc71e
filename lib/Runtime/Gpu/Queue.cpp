#include "Queue.h"

namespace dtf::gpu {

/// A longer batch would leave the GPU idle for too long while it gathers.
static constexpr size_t kMaxCommands = 1024;

Result<std::unique_ptr<Queue>> Queue::open(Context context) {
  DTF_ASSIGN(Owned<Stream> stream, makeStream());
  DTF_ASSIGN(Owned<Stream> recorder, makeStream());
  std::unique_ptr<Queue> queue(new Queue(context, std::move(stream), std::move(recorder)));
  for (Owned<Event> &end : queue->ends) {
    DTF_ASSIGN(end, makeEvent());
  }
  queue->waiter = std::thread(&Queue::runCallbacks, queue.get());
  return queue;
}

void Queue::flushSoon() {
  // The queue outlives every thread's turn, so the runner need not own it.
  if (!std::exchange(willFlush, true))
    Runner::flushSoon({std::shared_ptr<void>(), static_cast<Flushable *>(this)});
}

void Queue::add(absl::FunctionRef<void(Commands &)> write) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  write(commands);
  latestBatch = issuedBatch + 1;
  if (commands.size() >= kMaxCommands)
    submitLocked();
  else
    flushSoon();
}

Status Queue::keep(const Status &status) {
  if (failure.ok() && !status.ok())
    failure = Status(status.code(),
                     "the GPU has failed, and its task must be restarted: ", status.message());
  return failure;
}

void Queue::submitLocked() {
  willFlush = false;
  if (latestBatch == issuedBatch)
    return;
  Batch batch = ++issuedBatch;
  auto issue = [&]() -> Status {
    DTF_TRY(failure);
    DTF_TRY(driver().ctxSetCurrent(context));
    if (batch > kMaxInFlight)
      DTF_TRY(synchronize(batch - kMaxInFlight));
    DTF_TRY(graphs.issue(commands, stream.get()));
    return driver().eventRecord(ends[batch % kMaxInFlight].get(), stream.get());
  };
  (void)keep(issue());
  commands.clear();
  if (!callbacks.empty())
    changed.notify_one();
}

Queue::Batch Queue::submit() {
  std::scoped_lock lock(mutex);
  submitLocked();
  return issuedBatch;
}

Status Queue::synchronize(Batch batch) {
  Batch known = completedBatch;
  if (known >= batch)
    return {};
  DTF_TRY(driver().ctxSetCurrent(context));
  // If the event has been used again meanwhile, this only waits longer than it must.
  DTF_TRY(driver().eventSynchronize(ends[batch % kMaxInFlight].get()));
  while (known < batch && !completedBatch.compare_exchange_weak(known, batch)) {
  }
  return {};
}

Status Queue::wait(Batch batch) {
  Status status = synchronize(batch);
  std::scoped_lock lock(mutex);
  return keep(status);
}

void Queue::whenDone(Batch batch, Callback done) {
  std::scoped_lock lock(mutex);
  callbacks.emplace_back(batch, std::move(done));
  if (batch <= issuedBatch)
    changed.notify_one();
}

void Queue::whileIdle(absl::FunctionRef<void()> release) {
  std::scoped_lock lock(mutex);
  submitLocked();
  (void)keep(driver().ctxSetCurrent(context));
  (void)keep(synchronize(issuedBatch));
  graphs.clear();
  release();
}

Status Queue::signal(Event event) {
  std::scoped_lock lock(mutex);
  submitLocked();
  DTF_TRY(failure);
  DTF_TRY(driver().ctxSetCurrent(context));
  return driver().eventRecord(event, stream.get());
}

Status Queue::await(Event event) {
  Runner::Scope scope;
  std::scoped_lock lock(mutex);
  DTF_TRY(driver().ctxSetCurrent(context));
  DTF_TRY(driver().streamWaitEvent(stream.get(), event, 0));
  // Even a batch without commands must now stand for the wait.
  latestBatch = issuedBatch + 1;
  flushSoon();
  return {};
}

void Queue::runCallbacks() {
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [&] {
      return callbacks.empty() ? stopping : callbacks.front().first <= issuedBatch;
    });
    if (callbacks.empty())
      return;
    auto [batch, done] = std::move(callbacks.front());
    callbacks.pop_front();
    lock.unlock();
    std::exchange(done, nullptr)(wait(batch));
    lock.lock();
  }
}

void Queue::stop() {
  {
    std::scoped_lock lock(mutex);
    submitLocked();
    stopping = true;
  }
  changed.notify_one();
  if (waiter.joinable())
    waiter.join();
}

} // namespace dtf::gpu
