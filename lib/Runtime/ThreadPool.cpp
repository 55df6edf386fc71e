#include "dtf/Runtime/ThreadPool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace dtf {

/// Kernels tend to follow each other closely, and waking a sleeping thread takes about this long.
static constexpr std::chrono::microseconds kSpinTime{50};

static thread_local const ThreadPool *poolOfThisThread = nullptr;

struct ThreadPool::Loop {
  int64_t parts;
  absl::FunctionRef<void(int64_t)> body;
  std::atomic<int64_t> next = 0;
  std::atomic<int> helpers = 0;

  /// For the thread that began the loop to throw, once the others have left it.
  std::atomic<bool> lacksMemory = false;

  void runParts() {
    for (int64_t part = next++; part < parts; part = next++) {
      try {
        body(part);
      } catch (const std::bad_alloc &) {
        lacksMemory = true;
      }
    }
  }
};

static int usableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0)
    return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(ThreadOptions options) : limits(options) {
  for (int *limit : {&limits.interOp, &limits.intraOp})
    if (*limit <= 0)
      *limit = usableCores();
  for (int i = 0; i < std::max(limits.interOp, limits.intraOp); ++i)
    threads.emplace_back([this] { work(); });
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

void ThreadPool::parallelFor(int64_t parts, absl::FunctionRef<void(int64_t)> body) {
  Loop loop{parts, body};
  int64_t wanted = std::min<int64_t>(parts, limits.intraOp) - 1;
  if (wanted <= 0) {
    for (int64_t part = 0; part < parts; ++part)
      body(part);
    return;
  }
  {
    std::scoped_lock lock(mutex);
    loops.push_back(&loop);
    ++offers;
  }
  for (int64_t i = 0; i < wanted; ++i)
    wakeUp.notify_one();
  loop.runParts();
  {
    std::scoped_lock lock(mutex);
    std::erase(loops, &loop);
  }
  while (loop.helpers.load(std::memory_order_acquire) > 0)
    std::this_thread::yield();
  if (loop.lacksMemory)
    throw std::bad_alloc();
}

ThreadPool::Loop *ThreadPool::findOpenLoop() const {
  auto open = std::ranges::find_if(loops, [&](const Loop *loop) {
    return loop->next < loop->parts && loop->helpers + 1 < limits.intraOp;
  });
  return open == loops.end() ? nullptr : *open;
}

void ThreadPool::work() {
  poolOfThisThread = this;
  std::unique_lock lock(mutex);
  bool justHelped = false;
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
    } else if (Loop *loop = findOpenLoop()) {
      ++loop->helpers;
      lock.unlock();
      loop->runParts();
      loop->helpers.fetch_sub(1, std::memory_order_release);
      lock.lock();
      justHelped = true;
    } else if (stopping) {
      return;
    } else if (std::exchange(justHelped, false)) {
      uint64_t seen = offers;
      lock.unlock();
      auto end = std::chrono::steady_clock::now() + kSpinTime;
      while (offers == seen && std::chrono::steady_clock::now() < end)
        std::this_thread::yield();
      lock.lock();
    } else {
      wakeUp.wait(lock);
    }
  }
}

} // namespace dtf
