// Runs one worker of a training job: what TensorFlow's Supervisor and MonitoredTrainingSession do.

#ifndef DTF_TRAINING_SUPERVISOR_H
#define DTF_TRAINING_SUPERVISOR_H

#include "dtf/Training/StateClient.h"

namespace dtf {

/// The tasks that train: the chief first, and then the others of its job and of the job `worker`.
std::vector<TaskId> workersOf(const Cluster &cluster);

/// What a worker runs. Each function takes the options of the run.
struct TrainingProgram {
  using Action = std::function<Status(const RunOptions &)>;
  /// `repeated` runs beside the training. If it fails with `OutOfRange`, `after` runs once.
  struct Background {
    Action repeated, after;
  };

  const proto::Entry *entry = nullptr;
  std::vector<proto::State> state;
  /// These may be null.
  Action initialize, initializeLocal;
  std::vector<Background> background;
  /// Takes the step `firstStep`, and returns its fetches.
  std::function<Result<Values>(const RunOptions &)> step;
};

struct SupervisorOptions {
  /// For checkpoints and event files. The chief goes on from its latest checkpoint.
  std::string logdir;
  /// Where to start from if `logdir` has no checkpoint, instead of initializing.
  std::string restore;
  /// Restores even over the state of a job that is running.
  bool overwrites = false;

  double checkpointSeconds = 600;
  /// Also after this many of the chief's steps, unless it is zero.
  uint64_t checkpointSteps = 0;
  size_t checkpointsKept = 5;
  uint64_t summarySteps = 100;

  /// Training ends after this many steps of this worker, or at this global step.
  std::optional<uint64_t> steps;
  std::optional<int64_t> stopAtStep;
  /// The chief does not end before every worker has come and finished.
  bool expectsAllWorkers = false;

  /// Hears, after each step, how far the training is and where it will end, and the step's fetches.
  std::function<void(int64_t position, std::optional<int64_t> end, const Values &)> onStep;
  /// Ends the training early but cleanly, with a last checkpoint.
  std::stop_token stop;
};

/// Returns the last step's fetches, or nothing if there was no step left to take.
Result<std::optional<Values>> supervise(const StateClient &client, const TrainingProgram &program,
                                        const SupervisorOptions &options);

} // namespace dtf

#endif // DTF_TRAINING_SUPERVISOR_H
