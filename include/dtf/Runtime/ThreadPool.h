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

  void work();
  Loop *findOpenLoop() const;

  const int cores;
  ThreadOptions limits;
  std::mutex mutex;
  std::condition_variable wakeUp;
  std::deque<std::pair<std::function<void()>, JobRank>> jobs;
  std::vector<Loop *> loops;
  std::atomic<int> runningJobs = 0;
  std::atomic<bool> stopping = false;
  std::atomic<int> waitingJobs = 0;
  /// Counts offers of work, for threads that watch for one before they sleep.
  std::atomic<uint64_t> offers = 0;
  /// How many do so now.
  int watchers = 0;
  std::vector<std::thread> threads;
  /// Most tasks never need it.
  std::unique_ptr<ThreadPool> fileThreads;
};

} // namespace dtf

#endif // DTF_RUNTIME_THREADPOOL_H
