#ifndef DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H
#define DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H

#include "Client.h"

namespace dtf {

/// Runs whole steps as their caller: starts each on the tasks that it needs, waits for them all,
/// and cancels it everywhere on the first failure.
class Coordinator {
public:
  Coordinator(Worker &worker, Peers &peers) : worker(worker), peers(peers) {}

  /// `request` is the client's number for the run.
  void run(Client &client, uint64_t request, uint64_t handle, Values feeds,
           const RunOptions &options, const Step::Callback &done);
  void abandon(uint64_t client, uint64_t request);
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
  struct Run {
    std::shared_ptr<LoadedEntry> entry;
    Values feeds, fetches;
    RunOptions options;
    Step::Callback done;
    uint64_t request = 0;
    std::shared_ptr<DeviceRuns> devices;
    /// To the task of each share.
    std::vector<LinkPointer> links;
    Clock::time_point stepBegan;
    /// Zero while the step waits for tasks to come up.
    size_t sharesLeft = 0;
    bool hasNotified = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  // These take the lock held, and release it. The caller has a runner scope.
  void beginStep(std::shared_ptr<Run> run, Lock lock);
  void startIfTasksAreUp(uint64_t step, Lock lock);
  void fail(uint64_t step, const Status &status, Lock lock);

  Status sendShares(uint64_t step, Run &run);
  Status checkDeadline(Run &run);
  void failWhere(absl::FunctionRef<Status(Run &)> verdict);

  Worker &worker;
  Peers &peers;
  std::mutex mutex;
  /// By their current step.
  absl::flat_hash_map<uint64_t, std::shared_ptr<Run>> runs;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_COORDINATOR_H
