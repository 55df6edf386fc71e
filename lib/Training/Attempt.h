#ifndef DTF_TRAINING_ATTEMPT_H
#define DTF_TRAINING_ATTEMPT_H

#include "Checkpointer.h"
#include "Preparation.h"

#include "dtf/Formats/Events.h"

namespace dtf {

/// What a worker carries from one attempt to the next.
struct Progress {
  bool isFirstAttempt = true;
  uint64_t generation = 0;
  uint64_t nextStep = 0;
  /// The number of the first step that `--steps` no longer allows.
  std::optional<uint64_t> endStep;
  std::optional<Values> fetches;
  uint64_t stepsTaken = 0;
  /// Whether the chief could recover from the loss of a ps task.
  bool hasCheckpoints = false;
};

/// A worker's time in the job, from joining until it has finished or something has failed.
class Attempt {
public:
  Attempt(const Job &job, Progress &progress) : job(job), progress(progress), roster(job) {}

  Status run();

private:
  Status join();
  Status train();
  Status stepUntilDone();
  Result<bool> isDone();
  void meetCheckpoint();
  Status obeyPause();
  Status step();
  Status leave();

  /// Runs beside the steps, and interrupts one that should not go on.
  void monitor(const std::stop_token &stop);
  Status checkGeneration(const proto::Board &board) const;
  void runInBackground(const TrainingProgram::Background &work, const std::stop_token &stop);
  void interrupt(const Status &reason);
  Status interruption();

  const Job &job;
  Progress &progress;
  Roster roster;
  bool needsCheckpoint = false;
  uint64_t checkpointSteps = 0;
  std::optional<int64_t> globalStep;
  /// The step that is being taken, or is next, and whether the former.
  std::atomic<uint64_t> currentStep = 0;
  std::atomic<bool> isStepping = false;

  std::mutex mutex;
  Status interruptedBy;
  std::stop_source interrupter;

  std::optional<EventWriter> events;
  std::optional<Checkpointer> checkpointer;
};

} // namespace dtf

#endif // DTF_TRAINING_ATTEMPT_H
