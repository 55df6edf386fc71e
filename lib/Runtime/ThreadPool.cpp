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

  Loop(int64_t parts, int64_t threads, absl::FunctionRef<void(int64_t)> body)
      : body(body), shares(threads) {
    for (int64_t i = 0; i < threads; ++i) {
      shares[i].next.store(parts * i / threads, std::memory_order_relaxed);
      shares[i].end = parts * (i + 1) / threads;
    }
  }

  bool hasParts() const {
    return std::ranges::any_of(shares, [](const Share &each) { return each.next < each.end; });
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
  std::atomic<int> helpers = 0;
  /// For the thread that began the loop to throw, once the others have left it.
  std::atomic<bool> lacksMemory = false;
};

ThreadPool::ThreadPool(ThreadOptions options) : cores(usableCores()), limits(options) {
  for (int *limit : {&limits.interOp, &limits.intraOp})
    if (*limit <= 0)
      *limit = cores;
  for (int i = 0; i < std::max(limits.interOp, limits.intraOp); ++i)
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
    ++offers;
  }
  wakeUp.notify_one();
}

void ThreadPool::parallelFor(int64_t parts, absl::FunctionRef<void(int64_t)> body, bool mayWake) {
  int64_t wanted = std::min<int64_t>(parts, limits.intraOp) - 1;
  if (wanted <= 0) {
    for (int64_t part = 0; part < parts; ++part)
      body(part);
    return;
  }
  Loop loop(parts, wanted + 1, body);
  std::unique_lock lock(mutex, std::defer_lock);
  lockSoon(lock);
  loops.push_back(&loop);
  int64_t sleepersWanted = mayWake ? wanted - watchers : 0;
  lock.unlock();
  ++offers;
  for (int64_t i = 0; i < sleepersWanted; ++i)
    wakeUp.notify_one();
  loop.runParts();
  lockSoon(lock);
  std::erase(loops, &loop);
  lock.unlock();
  while (!happensSoon([&] { return loop.helpers.load(std::memory_order_acquire) == 0; }))
    std::this_thread::yield();
  if (loop.lacksMemory)
    throw std::bad_alloc();
}

ThreadPool::Loop *ThreadPool::findOpenLoop() const {
  auto open = std::ranges::find_if(loops, [&](const Loop *loop) {
    return loop->hasParts() && loop->helpers + 1 < limits.intraOp;
  });
  return open == loops.end() ? nullptr : *open;
}

void ThreadPool::work() {
  pthread_setname_np(pthread_self(), "dtf-pool");
  poolOfThisThread = this;
  std::unique_lock lock(mutex);
  Spinner spinner;
  // It watches for so many offers after its last work, since another thread may take some.
  constexpr int mostWatches = 4;
  int watchesLeft = 0;
  while (true) {
    if (!jobs.empty() && runningJobs < limits.interOp) {
      std::function<void()> job = std::move(jobs.front().first);
      jobs.pop_front();
      --waitingJobs;
      ++runningJobs;
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
      --runningJobs;
      watchesLeft = mostWatches;
    } else if (Loop *loop = findOpenLoop()) {
      ++loop->helpers;
      lock.unlock();
      loop->runParts();
      loop->helpers.fetch_sub(1, std::memory_order_release);
      lockSoon(lock);
      watchesLeft = mostWatches;
    } else if (stopping) {
      return;
    } else if (watchesLeft > 0) {
      uint64_t seen = offers;
      ++watchers;
      lock.unlock();
      bool isOffered = spinner.await([&] { return happensSoon([&] { return offers != seen; }); });
      watchesLeft = isOffered ? watchesLeft - 1 : 0;
      lockSoon(lock);
      --watchers;
    } else {
      wakeUp.wait(lock);
      // A short loop is over before a sleeper comes, so it waits for the next.
      watchesLeft = 1;
    }
  }
}

} // namespace dtf
