#ifndef DTF_RUNTIME_GPU_QUEUE_H
#define DTF_RUNTIME_GPU_QUEUE_H

#include "../Runner.h"
#include "Author.h"
#include "GraphCache.h"
#include "StepTimer.h"

#include <deque>
#include <thread>

namespace dtf::gpu {

/// A copy within the GPU that takes the place of a command which is refused or dropped. It keeps
/// the value of a variable that an update was to move to new memory.
struct Rescue {
  Address to, from;
  uint64_t bytes;
};

/// A GPU's one stream of computation. Commands gather in a batch, which is issued when the thread
/// that wrote them runs out of calls, so a step that never looks at its results is one batch.
///
/// A command that the driver refuses fails only its `Author`. After an error that CUDA calls
/// sticky, all work is dropped and every wait returns that failure.
class Queue : private Flushable {
public:
  /// Batches are numbered from 1.
  using Batch = uint64_t;

  /// The context must be current, and again when the queue is destroyed.
  static Result<std::unique_ptr<Queue>> open(Context context, bool timesSteps);
  ~Queue() override { stop(); }

  /// Requires an `Author::Scope`.
  void add(absl::FunctionRef<void(Commands &)> write, std::span<const Rescue> rescues = {});
  /// Issues what has gathered, and returns the last batch.
  Batch submit();
  /// As `submit`, at the end of a step. Returns false if the step `mayGoUnwatched`, and is one of a
  /// few short ones in a row that nobody should wait for: the event for that costs the GPU 2 us.
  /// If the host `runsAhead`, it begins the next step before this one has ended.
  bool endStep(bool runsAhead, bool mayGoUnwatched);
  bool hasIssuedAllOf(const Author &author) const { return author.lastBatch <= issuedBatch; }
  /// For work whose result outlives the step: calls `write` as an author of its own, and fails
  /// unless the driver has taken all that it added.
  Status issueNow(absl::FunctionRef<Status()> write);

  /// The last batch that has any work, even if it is still gathering.
  Batch latest() const { return latestBatch; }
  Batch issued() const { return issuedBatch; }
  /// The last batch that is known to have ended. Only waits advance it, so that a steady step finds
  /// the same memory idle each time.
  Batch completed() const { return completedBatch; }
  /// The sticky error, if there has been one.
  Status health() const { return isBroken ? failure : Status(); }

  /// Blocks until a batch that has been issued ends.
  Status wait(Batch batch);
  /// Calls `done` on the queue's own thread when `batch` has ended, or at once after `stop`. It
  /// never waits for the driver.
  void whenDone(Batch batch, StatusCallback done);
  /// Calls `release` when no work is left, and no graph names any memory or code.
  void whileIdle(absl::FunctionRef<void()> release);

  /// Records `event` after all work so far.
  Status signal(Event event);
  /// Holds back all further work until `event`.
  Status await(Event event);

  std::vector<TimedStep> timedSteps();
  std::set<std::string> graphFailures();

  /// Runs the callbacks that are left, and ends the thread.
  void stop();

private:
  /// The host runs no further ahead than this, which bounds both memory and a cancelled step.
  static constexpr Batch kMaxInFlight = 16;
  using Clock = std::chrono::steady_clock;

  /// The commands of one call of `add`.
  struct Contribution {
    size_t endCommand;
    std::shared_ptr<Author> author;
    const std::string *place;
    std::vector<Rescue> rescues;
  };

  Queue(Context context, Owned<Stream> stream, Owned<Stream> recorder)
      : context(context), stream(std::move(stream)), graphs(context, std::move(recorder)) {}

  void flush() override { submit(); }
  Status synchronize(Batch batch);
  void runCallbacks();
  // These require the mutex.
  void flushSoon();
  void submitLocked(bool mayGoUnmarked = false);
  // These also require the context. They fail only if the GPU can no longer be trusted.
  Status issue(Batch batch, bool mayGoUnmarked);
  /// Records an event that stands for all batches up to this one, which must be the last issued.
  Status mark(Batch batch);
  Status issueEach();
  Status ifSticky(const Status &status) const;
  void breakOn(const Status &status);

  Context context;
  Owned<Stream> stream;
  std::array<Owned<Event>, kMaxInFlight> ends;
  /// For each batch up to `markedBatch`, the one whose event stands for it.
  std::array<std::atomic<Batch>, kMaxInFlight> markers{};
  std::atomic<Batch> latestBatch = 0, issuedBatch = 0, markedBatch = 0, completedBatch = 0;
  /// The failure is written once, before the flag.
  std::atomic<bool> isBroken = false;
  Status failure;

  /// It is held while the driver is called.
  std::mutex mutex;
  Commands commands;
  std::vector<Contribution> contributions;
  size_t mostCommands = SIZE_MAX;
  GraphCache graphs;
  std::optional<StepTimer> timer;
  Clock::time_point lastMark;
  bool willFlush = false;

  std::mutex callbacksMutex;
  std::deque<std::pair<Batch, StatusCallback>> callbacks;
  bool stopping = false, hasStopped = false;
  std::condition_variable changed;
  std::thread waiter;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_QUEUE_H
