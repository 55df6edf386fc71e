#include "dtf/Runtime/ThreadPool.h"

#include "Spinner.h"

#include "dtf/Support/ControlGroups.h"

#include <absl/container/fixed_array.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace dtf {

static thread_local const ThreadPool *poolOfThisThread = nullptr;

static thread_local size_t numberOfThisThread = 0;

/// Tries `isDone` for about two microseconds. Even a yield takes a fair share of a short loop's
/// time, and to sleep on a mutex takes more than all of it.
static bool happensSoon(auto isDone) {
  constexpr int tries = 128;
  for (int i = 0; i < tries; ++i) {
    if (isDone())
      return true;
    __builtin_ia32_pause();
  }
  return false;
}

static void lockSoon(std::unique_lock<std::mutex> &lock) {
  if (!happensSoon([&] { return lock.try_lock(); }))
    lock.lock();
}

/// Each thread begins with its own share of the parts, and then helps with the others.
/// So it tends to meet the same data in every kernel and every step, which its cache still has.
struct ThreadPool::Loop {
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  Loop(int64_t first, int64_t end, int64_t threads, absl::FunctionRef<void(int64_t)> body)
      : body(body), shares(threads) {
    for (int64_t i = 0; i < threads; ++i) {
      shares[i].next.store(first + ((end - first) * i / threads), std::memory_order_relaxed);
      shares[i].end = first + ((end - first) * (i + 1) / threads);
    }
  }

  void runParts() {
    for (size_t i = 0; i < shares.size(); ++i) {
      Share &share = shares[(numberOfThisThread + i) % shares.size()];
      for (int64_t part = share.next++; part < share.end; part = share.next++) {
        try {
          body(part);
        } catch (const std::bad_alloc &) {
          lacksMemory = true;
        }
      }
    }
  }

  absl::FunctionRef<void(int64_t)> body;
  absl::FixedArray<Share, 16> shares;
  /// For the thread that began the loop to throw, once the others have left it.
  std::atomic<bool> lacksMemory = false;
};

/// Offers one loop at a time to idle threads. A token of a decoder has hundreds of short loops, and
/// each cache line that passes between the cores tells, so one word does all the handing over.
class ThreadPool::Slot {
public:
  bool tryToTake() { return !isTaken.load(std::memory_order_relaxed) && !isTaken.exchange(true); }

  void open(Loop &offered, int64_t helpers) {
    loop = &offered;
    state = helpers * kVacancy;
  }

  /// Returns once all helpers have left the loop.
  void close() {
    state &= kVacancy - 1;
    while (!happensSoon([&] { return state == 0; }))
      std::this_thread::yield();
    isTaken.store(false, std::memory_order_release);
  }

  bool wantsHelp() const { return state >= kVacancy; }

  /// Fills a vacancy. The loop then lasts until this thread leaves it.
  bool tryToJoin() {
    for (uint64_t seen = state; seen >= kVacancy;)
      if (state.compare_exchange_weak(seen, seen - kVacancy + 1))
        return true;
    return false;
  }
  void runParts() const { loop->runParts(); }
  void leave() { --state; }

private:
  static constexpr uint64_t kVacancy = uint64_t{1} << 32;

  /// How many more helpers may join, and below that how many are in the loop.
  alignas(64) std::atomic<uint64_t> state = 0;
  Loop *loop = nullptr;
  alignas(64) std::atomic<bool> isTaken = false;
};

ThreadPool::ThreadPool(ThreadOptions options) : cores(usableCores()), limits(options) {
  for (int *limit : {&limits.interOp, &limits.intraOp})
    if (*limit <= 0)
      *limit = cores;
  int count = std::max(limits.interOp, limits.intraOp);
  // Threads from outside begin loops too.
  slots = std::vector<Slot>(count + 1);
  for (int i = 0; i < count; ++i)
    threads.emplace_back([this, i] {
      numberOfThisThread = i;
      work();
    });
}

void ThreadPool::scheduleFileWork(std::function<void()> job) {
  // More would only make a disk seek.
  constexpr int numFileThreads = 4;
  std::unique_lock lock(mutex);
  if (!fileThreads)
    fileThreads = std::make_unique<ThreadPool>(ThreadOptions{numFileThreads, 1});
  ThreadPool &files = *fileThreads;
  lock.unlock();
  files.schedule(std::move(job));
}

ThreadPool::~ThreadPool() {
  {
    std::scoped_lock lock(mutex);
    stopping = true;
  }
  wakeUp.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

bool ThreadPool::ownsThisThread() const { return poolOfThisThread == this; }

void ThreadPool::schedule(std::function<void()> job, JobRank rank) {
  {
    std::scoped_lock lock(mutex);
    auto isOvertaken = [&](const auto &other) {
      return other.second.line == rank.line && other.second.place > rank.place;
    };
    jobs.emplace(rank.line ? std::ranges::find_if(jobs, isOvertaken) : jobs.end(), std::move(job),
                 rank);
    ++waitingJobs;
  }
  wakeUp.notify_one();
}

void ThreadPool::parallelFor(int64_t parts, absl::FunctionRef<void(int64_t)> body, bool mayWake) {
  // While all slots are taken, there are more loops than threads to help.
  int64_t first = 0, wanted = 0;
  auto slot = slots.end();
  for (; first < parts; body(first++)) {
    wanted = std::min<int64_t>(parts - first, limits.intraOp) - 1;
    slot = wanted > 0 ? std::ranges::find_if(slots, &Slot::tryToTake) : slots.end();
    if (slot != slots.end())
      break;
  }
  if (slot == slots.end())
    return;

  Loop loop(first, parts, wanted + 1, body);
  int64_t sleepsBefore = sleepsBegun;
  int64_t lacking = sleepers > 0 ? wanted - watchers : 0;
  slot->open(loop, wanted);
  // A thread that falls asleep meanwhile either sees the loop, or is counted here.
  if (mayWake)
    wake(lacking + sleepsBegun - sleepsBefore);
  loop.runParts();
  slot->close();
  if (loop.lacksMemory)
    throw std::bad_alloc();
}

void ThreadPool::wake(int64_t count) {
  if (count <= 0)
    return;
  // A sleeper holds the mutex from its last look until it waits.
  std::unique_lock lock(mutex, std::defer_lock);
  lockSoon(lock);
  lock.unlock();
  for (; count > 0; --count)
    wakeUp.notify_one();
}

bool ThreadPool::hasWork() const {
  return mayRunJob() || std::ranges::any_of(slots, &Slot::wantsHelp);
}

bool ThreadPool::runJob() {
  if (!mayRunJob())
    return false;
  std::unique_lock lock(mutex, std::defer_lock);
  lockSoon(lock);
  if (!mayRunJob())
    return false;
  std::function<void()> job = std::move(jobs.front().first);
  jobs.pop_front();
  ++runningJobs;
  --waitingJobs;
  lock.unlock();
  --watchers;
  std::exchange(job, nullptr)();
  ++watchers;
  --runningJobs;
  return true;
}

bool ThreadPool::helpWithLoop() {
  auto slot = std::ranges::find_if(slots, &Slot::tryToJoin);
  if (slot == slots.end())
    return false;
  --watchers;
  slot->runParts();
  // Before the loop ends, so that the next one wakes no thread in this one's place.
  ++watchers;
  slot->leave();
  return true;
}

bool ThreadPool::sleep() {
  std::unique_lock lock(mutex);
  --watchers;
  ++sleepers;
  ++sleepsBegun;
  bool isIdle = !hasWork(), ends = isIdle && stopping;
  if (isIdle && !ends)
    wakeUp.wait(lock);
  --sleepers;
  ++watchers;
  return !ends;
}

void ThreadPool::work() {
  pthread_setname_np(pthread_self(), "dtf-pool");
  poolOfThisThread = this;
  ++watchers;
  Spinner spinner;
  // It watches for so many offers after its last work, since another thread may take some.
  constexpr int mostWatches = 4;
  int watchesLeft = 0;
  while (true) {
    if (runJob() || helpWithLoop()) {
      watchesLeft = mostWatches;
    } else if (watchesLeft > 0) {
      bool isOffered = spinner.await([&] { return happensSoon([&] { return hasWork(); }); });
      watchesLeft = isOffered ? watchesLeft - 1 : 0;
    } else if (sleep()) {
      // A short loop is over before a sleeper comes, so it waits for the next.
      watchesLeft = 1;
    } else {
      return;
    }
  }
}

} // namespace dtf
