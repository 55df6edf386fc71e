#ifndef DTF_RUNTIME_THREADPOOL_H
#define DTF_RUNTIME_THREADPOOL_H

#include <absl/functional/function_ref.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dtf {

/// Zero is one thread for each core that the process may use.
struct ThreadOptions {
  /// How many kernels may run at once.
  int interOp = 0;
  /// How many threads one kernel may use.
  int intraOp = 0;
};

/// Jobs run as they come, but one overtakes those of its own `line` that have a later `place`.
struct JobRank {
  /// Null for a job that overtakes none.
  const void *line = nullptr;
  std::pair<uint64_t, uint32_t> place;
};

/// One set of threads serves both kinds of parallelism, so the cores are never oversubscribed.
class ThreadPool {
public:
  explicit ThreadPool(ThreadOptions options = {});
  /// Finishes the jobs that were scheduled.
  ~ThreadPool();

  void schedule(std::function<void()> job, JobRank rank = {});
  /// For a job that reads files. Those have a few threads of their own, so no kernel waits for a
  /// disk.
  void scheduleFileWork(std::function<void()> job);
  /// Runs `body` for each part, on this thread and on whichever others are idle. Unless it
  /// `mayWake` them, only those help that are awake anyway.
  void parallelFor(int64_t parts, absl::FunctionRef<void(int64_t)> body, bool mayWake = true);

  int intraOpThreads() const { return limits.intraOp; }
  bool ownsThisThread() const;
  /// Work that no step waits for must then schedule no more.
  bool isStopping() const { return stopping; }
  bool hasWaitingJobs() const { return waitingJobs.load(std::memory_order_relaxed) > 0; }
  /// Whether the process has only one core, and the pool has no use for it now.
  bool leavesOnlyCore() const { return cores == 1 && runningJobs == 0 && !hasWaitingJobs(); }

private:
  struct Loop;
  class Slot;

  void work();
  bool runJob();
  bool helpWithLoop();
  /// Returns false once the pool has stopped.
  bool sleep();
  void wake(int64_t count);
  bool mayRunJob() const { return waitingJobs > 0 && runningJobs < limits.interOp; }
  bool hasWork() const;

  const int cores;
  ThreadOptions limits;
  /// Where loops are offered, with no lock.
  std::vector<Slot> slots;
  std::vector<std::thread> threads;
  /// Most tasks never need it.
  std::unique_ptr<ThreadPool> fileThreads;

  // Idle threads poll some of the following, so those that change often have their own cache lines.
  std::atomic<bool> stopping = false;
  std::atomic<int> sleepers = 0;
  std::atomic<int64_t> sleepsBegun = 0;
  alignas(64) std::atomic<int> waitingJobs = 0;
  /// The threads that are awake and have no work.
  alignas(64) std::atomic<int> watchers = 0;
  alignas(64) std::mutex mutex;
  std::atomic<int> runningJobs = 0;
  std::condition_variable wakeUp;
  std::deque<std::pair<std::function<void()>, JobRank>> jobs;
};

} // namespace dtf

#endif // DTF_RUNTIME_THREADPOOL_H
