#ifndef DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H
#define DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H

#include "Client.h"

namespace dtf {

/// Runs whole steps as their caller: starts each on the tasks that it needs, waits for them all,
/// and cancels it everywhere on the first failure. A pipeline has several steps of a run in flight.
class Coordinator {
public:
  Coordinator(Worker &worker, Peers &peers) : worker(worker), peers(peers) {}

  /// `request` is the client's number for the run.
  void run(Client &client, uint64_t request, uint64_t handle, Values feeds,
           const RunOptions &options, const Step::Callback &done);
  /// Wraps `done`, to note when `task` answers that it has all of the entry's parameters.
  AnswerCallback noteParameters(Client &client, uint64_t handle, const std::string &task,
                                AnswerCallback done);
  void abandon(uint64_t client, uint64_t request);
  void unload(Client &client, uint64_t handle);
  /// Tells the other tasks.
  void endSequence(Client &client, uint64_t sequence);
  /// Cancels the client's runs, and releases it.
  void dismiss(Client &client);

  /// One task's share of a step has ended.
  void onDone(uint64_t step, const Status &status, Values fetches = {});
  void onRecord(const proto::Record &record);
  /// A task has come up.
  void onGreeting();
  void onLost(const LinkPointer &link, const Status &reason);
  /// Fails runs that have waited too long. Returns whether any run is going on.
  bool checkDeadlines();

private:
  struct Flight {
    uint64_t step = 0;
    size_t sharesLeft = 0;
    std::shared_ptr<StepSequencer> sequencer;
  };
  struct Run {
    std::shared_ptr<LoadedEntry> entry;
    Values feeds, fetches;
    /// Its `steps` and `firstStep` are of those that have yet to begin.
    RunOptions options;
    Step::Callback done;
    uint64_t request = 0;
    std::shared_ptr<DeviceRuns> devices;
    /// To the task of each share.
    std::vector<LinkPointer> links;
    /// When the oldest step became that.
    Clock::time_point stepBegan = Clock::now();
    /// From the oldest. None while the run waits for tasks to come up.
    absl::InlinedVector<Flight, 1> flights;
    /// The number of the step that begins next. The run is listed under it.
    uint64_t nextStep = uniqueNumber();
    /// That of the earliest step that has failed.
    Status failure;
    bool hasNotified = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  // These take the lock held, and release it. The caller has a runner scope.
  /// Begins the steps that there is room for, or ends the run if none is left.
  void advance(const std::shared_ptr<Run> &run, Lock lock);
  /// Cancels the step and all later ones. Earlier ones go on, as if the steps had not overlapped.
  void fail(uint64_t step, const Status &status, Lock lock);

  /// Lists the run's next step as begun, and returns what this task's share must know of it.
  StepContext launch(const std::shared_ptr<Run> &run);
  /// Sends each task its program, if it lacks that, and fails if one lacks its weights.
  Status install(Run &run);
  static void startShares(const Run &run);
  /// Adds to `notices` what the run's client should hear, once the lock is free.
  Status checkDeadline(Run &run, std::vector<std::function<void()>> &notices);
  void failWhere(absl::FunctionRef<Status(Run &)> verdict);

  Worker &worker;
  Peers &peers;
  std::mutex mutex;
  /// By their steps in flight, and by the one that begins next.
  absl::flat_hash_map<uint64_t, std::shared_ptr<Run>> runs;
  uint64_t numStepsBegun = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H
