#ifndef DTF_COMPAT_CALLTHREADS_H
#define DTF_COMPAT_CALLTHREADS_H

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace dtf {

/// A thread for each call, since a step may wait for any other. Threads are kept for later calls.
class CallThreads {
public:
  ~CallThreads() { finish(); }

  /// Returns false, and does not run it, after `finish` or if too many calls are under way.
  bool start(std::function<void()> call);
  /// Waits for the calls.
  void finish();

private:
  void work();

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> calls;
  std::list<std::thread> threads;
  size_t idle = 0;
  bool isFinishing = false;
};

} // namespace dtf

#endif // DTF_COMPAT_CALLTHREADS_H
