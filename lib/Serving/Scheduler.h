#ifndef DTF_SERVING_SCHEDULER_H
#define DTF_SERVING_SCHEDULER_H

#include "Metrics.h"
#include "Sequences.h"
#include "Step.h"

#include "dtf/Support/ControlGroups.h"

#include <condition_variable>
#include <list>
#include <thread>

namespace dtf::serving {

/// A request on its way through the scheduler.
struct Job {
  InferRequest request;
  ModelPointer model;
  /// Called once, on any thread.
  std::function<void(const std::shared_ptr<Job> &, Result<Outputs>)> done;
  /// Requested when the client no longer waits.
  std::stop_token isAbandoned;
  double timeoutSeconds = 0;
  Clock::time_point arrival = Clock::now();

  // The scheduler's own.
  int64_t joinableRows = 0;
  bool isAnswered = false;
};
using JobPointer = std::shared_ptr<Job>;

/// Runs requests in the order of their arrival, a few steps at a time. It never waits for a batch:
/// a step takes what has gathered while the others ran.
class Scheduler {
public:
  Scheduler(const Limits &limits, Metrics &metrics);
  ~Scheduler() { stop(); }

  /// Unless it fails, the job's `done` will be called.
  Status submit(const JobPointer &job);
  /// Fails the jobs that it has, and all later ones.
  void stop();

  /// Fills in those that it knows.
  void report(Metrics::Gauges &gauges) const;

private:
  /// The jobs that one thread has taken.
  struct Batch {
    std::vector<JobPointer> jobs;
    ModelPointer model;
    Sequences::Live *sequence = nullptr;
    /// The step that is under way, and the jobs that wait for it.
    std::shared_ptr<Step> step;
    std::span<const JobPointer> served;
  };
  using Place = std::list<JobPointer>::iterator;
  using Lock = std::unique_lock<std::mutex>;
  /// Answers that are given once the lock is free.
  using Answers = std::vector<std::pair<JobPointer, Result<Outputs>>>;

  void work();
  void keepHouse();
  /// Runs `jobs` of the batch as one step, or if that fails, each on its own.
  void run(Batch &batch, std::span<const JobPointer> jobs);
  Result<std::vector<Outputs>> takeStep(Batch &batch, std::span<const JobPointer> jobs);
  static void deliver(Answers &answers);

  // These require the lock.
  size_t stepsAtOnce(const Model &model) const;
  /// Why a job should not go on.
  Status objectionTo(const Job &job) const;
  Place findRunnable();
  /// Wakes or starts a thread, if there is a step for it.
  void findWorker();
  /// Takes `first` from the queue, with the jobs that may share its step.
  Status gather(Place first, Batch &batch);
  /// Returns false if the job has its answer already.
  static bool answer(const JobPointer &job, Result<Outputs> outcome, Answers &answers);
  /// Also fails the later requests of its sequence, which have counted on this one. Returns the
  /// next.
  Place failQueued(Place job, const Status &cause, Answers &answers);
  void failFollowers(const Job &failed, Place from, Answers &answers);
  void settleSequence(const Batch &batch, bool hasAdvanced, bool isHeard, Answers &answers);

  const Limits &limits;
  Metrics &metrics;
  const size_t numCores = usableCores();

  mutable std::mutex mutex;
  std::condition_variable hasWork, hasChores;
  std::list<JobPointer> queue;
  std::list<Batch> running;
  Sequences sequences{limits};
  std::vector<std::thread> workers;
  size_t numIdle = 0;
  bool isStopping = false, isHousekeeperAsleep = false;
  std::thread housekeeper;
};

} // namespace dtf::serving

#endif // DTF_SERVING_SCHEDULER_H
