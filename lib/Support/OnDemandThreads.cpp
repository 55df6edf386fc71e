#include "dtf/Support/OnDemandThreads.h"

#include <pthread.h>

#include <cfenv>
#include <utility>

namespace dtf {

static constexpr size_t kMaxThreads = 1024;

bool OnDemandThreads::start(std::function<void()> job) {
  std::scoped_lock lock(mutex);
  bool needsThread = jobs.size() >= idle;
  if (isFinishing || (needsThread && threads.size() == kMaxThreads))
    return false;
  jobs.push_back(std::move(job));
  if (needsThread)
    threads.emplace_back([this] { work(); });
  else
    changed.notify_one();
  return true;
}

void OnDemandThreads::work() {
  // It inherits both from the thread that started it, which may be one that flushes subnormals.
  std::fesetenv(FE_DFL_ENV);
  pthread_setname_np(pthread_self(), "dtf-blocking");
  std::unique_lock lock(mutex);
  while (true) {
    ++idle;
    changed.wait(lock, [&] { return isFinishing || !jobs.empty(); });
    --idle;
    if (jobs.empty())
      return;
    std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
}

void OnDemandThreads::finish() {
  std::unique_lock lock(mutex);
  isFinishing = true;
  std::list<std::thread> all = std::move(threads);
  changed.notify_all();
  lock.unlock();
  for (std::thread &thread : all)
    thread.join();
}

} // namespace dtf
