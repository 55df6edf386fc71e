#ifndef DTF_RUNTIME_SESSION_H
#define DTF_RUNTIME_SESSION_H

#include "dtf/Runtime/Kernel.h"
#include "dtf/Runtime/Links.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/InstructionSet.h"
#include "dtf/control.pb.h"

#include <stop_token>

namespace dtf {

/// The user hears what a wait is for after this long.
constexpr double kNoticeSeconds = 3;

/// In place of a task's `job:index`, this and an address mean whichever task listens there, of any
/// cluster.
constexpr std::string_view kAtAddress = "@";

/// The bytes of the weights that are on their way to tasks, and of those that have arrived.
struct WeightProgress {
  std::atomic<uint64_t> done = 0, total = 0;
};

struct RunOptions {
  /// Whole steps, one after the other. The last one's fetches are returned.
  uint64_t steps = 1;
  /// Bounds each step, with its wait for absent tasks. Zero is no bound.
  double timeoutSeconds = 0;
  /// Bounds the wait for a task that is not up yet.
  double peerTimeoutSeconds = 60;
  /// Hears what a user should know while waiting. It is called on another thread.
  std::function<void(const std::string &)> notify;
  /// May be null.
  std::shared_ptr<WeightProgress> progress;

  /// Numbers the steps from this on. A step's number is its round among synchronous replicas, and
  /// settles its seeded random numbers, so a run can go on from any step as if it had never
  /// stopped.
  std::optional<uint64_t> firstStep;
  /// Which of the synchronous replicas this is.
  uint32_t replica = 0;
  /// Gets what the next two ask for from each task that has any, on other threads.
  std::function<void(const proto::Notes &)> onNotes;
  bool wantsSummaries = false, wantsSpans = false;
  /// The thread that begins the run does nothing that may wait for a device.
  bool mustNotBlock = false;
  /// Ends the call early, with `Cancelled`.
  std::stop_token stop;
  /// Fails with `Aborted` if a task has restarted since the session first ran a step there.
  bool abortsAfterRestart = false;
  /// Waits for the tasks and gives them their code and weights, but takes no step and no feeds.
  bool onlyPrepares = false;
  /// Unless it is zero, each task keeps a journal of the step's changes under this number, until
  /// the session's next such step. `proto::Question::Journal` asks about it.
  uint64_t journal = 0;
  /// For an entry that carries state: any number but zero, which names one of the session's
  /// sequences, and how many of that one's steps have succeeded. A step that fails may be run
  /// again.
  uint64_t sequence = 0, position = 0;
  /// A step that would carry more than this on some task fails. Zero is no bound.
  uint64_t maxCarriedBytes = 0;
};

struct Answer {
  proto::Answer fields;
  Values tensors;
};
using AnswerCallback = std::function<void(Result<Answer>)>;

/// A run that has been asked for. It must be finished before it, its options or its session go.
class PendingRun {
public:
  virtual ~PendingRun() = default;
  /// Waits at most so long, and says whether `finish` would then return at once.
  virtual bool endsWithin(double seconds) = 0;
  virtual Result<Values> finish() = 0;
};

/// A client of one task, which is the caller of all that the client runs. Threads may share one.
class Session {
public:
  using EntryHandle = uint64_t;

  /// Connects to a task in another process, waiting for it as `options` allow.
  static Result<std::unique_ptr<Session>> connect(const std::string &address,
                                                  const RunOptions &options = {},
                                                  const LinkOptions &links = {});
  virtual ~Session() = default;

  virtual const Cluster &cluster() const = 0;
  virtual const TaskId &task() const = 0;
  virtual InstructionSet instructionSet() const = 0;

  /// Makes the first entry of `bundle` runnable, until it is unloaded or the session ends. It
  /// shares state only with programs in the same namespace. This task gets its parameters now, and
  /// the others get theirs in the first run. Of `options`, only the patience counts.
  virtual Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space = "",
                                   const RunOptions &options = {}) = 0;
  /// Frees the entry's code and constants on every task. It must not be running. Its state stays.
  virtual void unload(EntryHandle entry) = 0;
  /// Frees what a sequence has carried, on every task. It waits for none.
  virtual void endSequence(uint64_t sequence) = 0;
  /// `feeds` are in the entry's order. Fails with `Unimplemented`, before anything has run, if a
  /// task's CPU is too old for the bundle's code.
  Result<Values> run(EntryHandle entry, Values feeds, const RunOptions &options) {
    return begin(entry, std::move(feeds), options)->finish();
  }
  /// As `run`, but it does not wait.
  virtual std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                            const RunOptions &options) = 0;
  /// Asks any task of the cluster. control.proto has the questions.
  virtual Result<Answer> ask(const TaskId &task, const proto::Question &question,
                             const Values &tensors, const RunOptions &options) = 0;
};

/// A number that no other process, now or after a restart, is likely to choose.
uint64_t uniqueNumber();

} // namespace dtf

#endif // DTF_RUNTIME_SESSION_H
