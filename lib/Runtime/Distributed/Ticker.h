#ifndef DTF_RUNTIME_DISTRIBUTED_TICKER_H
#define DTF_RUNTIME_DISTRIBUTED_TICKER_H

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace dtf {

/// Calls a function at short intervals while a task has work, and sleeps when it has had none for a
/// while.
class Ticker {
public:
  /// `tick` returns whether there is work. `rest` is called before each sleep.
  Ticker(std::function<bool()> tick, std::function<void()> rest);

  /// Call it after beginning any work. It costs next to nothing while the ticker is awake.
  void poke() {
    if (!isPoked.load(std::memory_order_relaxed))
      wake();
  }
  void stop() { thread = {}; }

private:
  void wake();

  std::atomic<bool> isPoked = false;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::jthread thread;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_TICKER_H
