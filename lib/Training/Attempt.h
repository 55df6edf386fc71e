#ifndef DTF_TRAINING_ATTEMPT_H
#define DTF_TRAINING_ATTEMPT_H

#include "Checkpointer.h"
#include "Stepper.h"
#include "SummaryLog.h"

namespace dtf {

/// A worker's time in the job, from joining until it has finished or something has failed.
class Attempt {
public:
  /// `archive` is null unless this is the chief of a job with a folder.
  Attempt(const Job &job, Archive *archive, Progress &progress)
      : job(job), archive(archive), progress(progress), roster(job), summaries(job) {}

  Status run();
  /// Whether joining the job again may mend what `run` has failed of.
  bool isRecoverable() const { return mayRecover; }

private:
  /// Returns whether there is anything left to do.
  Result<bool> join();
  Status train();
  Status stepUntilDone();
  Result<bool> isAtGoal();
  void meetCheckpoint();
  Status step();

  /// Runs beside the steps, and interrupts one that should not go on.
  void monitor(const std::stop_token &stop);
  Status checkOrders(const proto::Registry &registry) const;
  bool haveOthersReachedGoal(const proto::Registry &registry) const;
  void runInBackground(const TrainingProgram::Background &work, const std::stop_token &stop);

  // Leaving.cpp has the rest. `outcome` is how the steps have ended.
  Status leave(const Status &outcome);
  Status leaveAsWorker(Status outcome);
  Status leaveAsChief(Status outcome);
  Status awaitWorkers();
  Status awaitAbsentChief();
  bool noteRecoverable(const Status &failure);
  /// Returns `outcome`, in words for the user.
  Status signOff(const Status &outcome, const std::optional<proto::Orders> &orders = std::nullopt);
  int64_t position() const { return globalStep.value_or(progress.nextStep); }

  const Job &job;
  Archive *const archive;
  Progress &progress;
  Roster roster;
  Interrupter interrupter;
  Prepared prepared;
  uint64_t checkpointSteps = 0;
  std::optional<int64_t> globalStep;
  bool hasInputEnded = false, mayRecover = false;
  /// Its step was given up while it waited for the other replicas.
  std::atomic<bool> lacksQuorum = false;

  SummaryLog summaries;
  std::optional<Stepper> stepper;
  std::optional<Checkpointer> checkpointer;
};

} // namespace dtf

#endif // DTF_TRAINING_ATTEMPT_H
