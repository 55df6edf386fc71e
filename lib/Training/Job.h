#ifndef DTF_TRAINING_JOB_H
#define DTF_TRAINING_JOB_H

#include "dtf/Support/Clock.h"
#include "dtf/Training/Supervisor.h"

#include <cmath>

namespace dtf {

/// How long the chief, after its own last step, waits for workers that have yet to take theirs; and
/// how long a worker that comes after a failure waits for the chief to try again.
constexpr double kLateSeconds = 15;

/// The tasks that keep a cluster's shared state: the ps tasks, or else the chief.
std::vector<std::string> keepersOf(const Cluster &cluster);

/// What every part of a worker's supervision knows of the job.
struct Job {
  Job(const StateClient &client, const TrainingProgram &program, const SupervisorOptions &options);

  bool isChief() const { return self == chief; }
  bool isSynchronous() const { return program.entry->quorum() > 0; }
  /// Synchronous, and without backup workers.
  bool isStrict() const { return program.entry->quorum() == workers.size(); }
  bool isStopping() const { return options.stop.stop_requested(); }
  double peerTimeout() const { return client.patience().peerTimeoutSeconds; }
  /// For a run that a request to stop may cancel.
  RunOptions cancellable() const;
  void notify(const std::string &text) const;

  Result<proto::Registry> readRegistry(const std::string &task, const std::stop_token &stop) const;
  /// The generation that all keepers are in; zero if one has restarted since, or none began.
  Result<uint64_t> commonGeneration(const std::stop_token &stop) const;
  /// The least count among `variables`; nothing if there are none.
  Result<std::optional<int64_t>> readCount(const std::vector<proto::State> &variables) const;

  const StateClient &client;
  const TrainingProgram &program;
  const SupervisorOptions &options;

  /// Tasks, as `job:index`.
  std::vector<std::string> workers;
  std::string self, chief;
  /// The tasks that keep the shared state. The first has the registry. To the chief, any other task
  /// that has state of its program is one too.
  std::vector<std::string> keepers;
  /// The keepers, and for the chief, the other tasks that its steps need.
  std::vector<std::string> hosts;

  /// One variable, or none.
  std::vector<proto::State> globalStep;
  std::vector<proto::State> rounds;
  /// What is on this worker's own task, unless that is a keeper.
  std::vector<proto::State> ownState;

  /// The queues that stay closed when their input has ended. A job with `--stop-at-step` is done
  /// then, so its `local_init` must not begin the input anew.
  std::set<std::string> filledOnce;

  /// Tells programs apart, whichever worker they were compiled for.
  std::string programName;
  /// As `proto::Orders` has them.
  std::map<std::string, std::string> terms;
};

/// What a worker carries from one attempt to the next.
struct Progress {
  bool isFirstAttempt = true;
  uint64_t generation = 0, run = 0;
  uint64_t nextStep = 0;
  /// The number of the first step that `--steps` no longer allows.
  std::optional<uint64_t> endStep;
  std::optional<Values> fetches;
  uint64_t stepsTaken = 0;
  /// Whether the chief could recover from the loss of a ps task.
  bool hasCheckpoints = false;
};

} // namespace dtf

#endif // DTF_TRAINING_JOB_H
