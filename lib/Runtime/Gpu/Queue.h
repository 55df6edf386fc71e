#ifndef DTF_RUNTIME_GPU_QUEUE_H
#define DTF_RUNTIME_GPU_QUEUE_H

#include "../Runner.h"
#include "Commands.h"

#include <deque>
#include <thread>

namespace dtf::gpu {

/// A GPU's one stream of computation. Commands gather in a batch, which is issued when the thread
/// that wrote them runs out of calls, so a step that never looks at its results is one batch.
///
/// After a failure of the driver, all work is dropped and every wait returns that failure.
class Queue : private Flushable {
public:
  /// Batches are numbered from 1.
  using Batch = uint64_t;
  using Callback = std::function<void(const Status &)>;

  static Result<std::unique_ptr<Queue>> open(Context context);
  ~Queue() override { stop(); }

  void add(absl::FunctionRef<void(Commands &)> write);
  /// Issues what has gathered, and returns the last batch.
  Batch submit();

  /// The last batch that has any work, even if it is still gathering.
  Batch latest() const { return latestBatch; }
  /// The last batch that is known to have ended. Only waits advance it, so that a steady step finds
  /// the same memory idle each time.
  Batch completed() const { return completedBatch; }

  /// Blocks until a batch that has been issued ends.
  Status wait(Batch batch);
  /// Calls `done` on the queue's own thread when `batch` has ended.
  void whenDone(Batch batch, Callback done);
  /// Calls `release` when no work is left, and no graph names any memory or code.
  void whileIdle(absl::FunctionRef<void()> release);

  /// Records `event` after all work so far.
  Status signal(Event event);
  /// Holds back all further work until `event`.
  Status await(Event event);

  /// Runs the callbacks that are left, and ends the thread.
  void stop();

private:
  /// The host runs no further ahead than this, which bounds both memory and a cancelled step.
  static constexpr Batch kMaxInFlight = 16;

  Queue(Context context, Owned<Stream> stream, Owned<Stream> recorder)
      : context(context), stream(std::move(stream)), graphs(std::move(recorder)) {}

  void flush() override { submit(); }
  Status synchronize(Batch batch);
  void runCallbacks();
  // These require the mutex.
  void flushSoon();
  void submitLocked();
  Status keep(const Status &status);

  Context context;
  Owned<Stream> stream;
  std::array<Owned<Event>, kMaxInFlight> ends;
  std::atomic<Batch> latestBatch = 0, completedBatch = 0;

  std::mutex mutex;
  Commands commands;
  GraphCache graphs;
  Batch issuedBatch = 0;
  bool willFlush = false, stopping = false;
  Status failure;
  std::deque<std::pair<Batch, Callback>> callbacks;
  std::condition_variable changed;
  std::thread waiter;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_QUEUE_H
