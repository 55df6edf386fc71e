#include "CallThreads.h"

#include <utility>

namespace dtf {

static constexpr size_t kMaxCalls = 1024;

bool CallThreads::start(std::function<void()> call) {
  std::scoped_lock lock(mutex);
  bool needsThread = calls.size() >= idle;
  if (isFinishing || (needsThread && threads.size() == kMaxCalls))
    return false;
  calls.push_back(std::move(call));
  if (needsThread)
    threads.emplace_back([this] { work(); });
  else
    changed.notify_one();
  return true;
}

void CallThreads::work() {
  std::unique_lock lock(mutex);
  while (true) {
    ++idle;
    changed.wait(lock, [&] { return isFinishing || !calls.empty(); });
    --idle;
    if (calls.empty())
      return;
    std::function<void()> call = std::move(calls.front());
    calls.pop_front();
    lock.unlock();
    std::exchange(call, nullptr)();
    lock.lock();
  }
}

void CallThreads::finish() {
  std::unique_lock lock(mutex);
  isFinishing = true;
  std::list<std::thread> all = std::move(threads);
  changed.notify_all();
  lock.unlock();
  for (std::thread &thread : all)
    thread.join();
}

} // namespace dtf
