#ifndef DTF_TRAINING_JOB_H
#define DTF_TRAINING_JOB_H

#include "dtf/Support/Clock.h"
#include "dtf/Training/Supervisor.h"

#include <cmath>

namespace dtf {

/// What every part of a worker's supervision knows of the job.
struct Job {
  Job(const StateClient &client, const TrainingProgram &program, const SupervisorOptions &options);

  bool isChief() const { return self == chief; }
  bool isSynchronous() const { return program.entry->quorum() > 0; }
  /// Synchronous, and without backup workers.
  bool isStrict() const { return program.entry->quorum() == workers.size(); }
  void notify(const std::string &text) const;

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
  /// The tasks that keep the shared state: the ps tasks, or else the chief. The first has the
  /// board.
  std::vector<std::string> keepers;

  /// One variable, or none.
  std::vector<proto::State> globalStep;
  std::vector<proto::State> rounds;
  /// What is on this worker's own task, unless that is a keeper.
  std::vector<proto::State> ownState;
};

} // namespace dtf

#endif // DTF_TRAINING_JOB_H
