#ifndef DTF_SUPPORT_ONDEMANDTHREADS_H
#define DTF_SUPPORT_ONDEMANDTHREADS_H

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace dtf {

/// A thread for each job, for jobs that block. Threads are kept for later jobs.
class OnDemandThreads {
public:
  ~OnDemandThreads() { finish(); }

  /// Returns false, and does not run it, after `finish` or if too many jobs are under way.
  bool start(std::function<void()> job);
  /// Where `start` would refuse, this runs the job on the caller's thread.
  void run(const std::function<void()> &job) {
    if (!start(job))
      job();
  }
  /// Waits for the jobs.
  void finish();

private:
  void work();

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  std::list<std::thread> threads;
  size_t idle = 0;
  bool isFinishing = false;
};

} // namespace dtf

#endif // DTF_SUPPORT_ONDEMANDTHREADS_H
