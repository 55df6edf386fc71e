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
  /// The keys of the resources that any entry names, and that each of the initializers does.
  std::set<std::string> named, initialized, initializedLocally;
  /// What synchronous workers must agree on beside the program, by the words that users know.
  std::map<std::string, std::string> terms;
  /// These may be null.
  Action initialize, initializeLocal;
  std::vector<Background> background;
  /// Takes the step `firstStep`, and returns its fetches.
  std::function<Result<Values>(const RunOptions &)> step;
};

struct SupervisorOptions {
  /// For checkpoints and event files. The chief goes on from its latest checkpoint.
  std::string logdir;
  /// Where the job starts from, instead of initializing.
  std::string restore;
  /// Replaces whatever the tasks hold, and lets `restore` go before the checkpoints in `logdir`.
  bool overwrites = false;

  double checkpointSeconds = 600;
  /// Also after this many of the chief's steps, unless it is zero.
  uint64_t checkpointSteps = 0;
  size_t checkpointsKept = 5;
  uint64_t summarySteps = 100;

  /// Training ends after this many steps of this worker, or at this global step.
  std::optional<uint64_t> steps;
  std::optional<int64_t> stopAtStep;
  enum class Others : uint8_t {
    /// The chief waits only for those that have joined.
    MayStayAway,
    /// It also gives the rest a while to come.
    Expected,
    /// They have been started, so it waits for them all.
    Started,
  };
  Others others = Others::MayStayAway;

  /// Hears, after each step, how far the training is and where it will end, and the step's fetches.
  std::function<void(int64_t position, std::optional<int64_t> end, const Values &)> onStep;
  /// Ends the training early but cleanly, with a last checkpoint.
  std::stop_token stop;
};

/// Returns the last step's fetches, or nothing if there was no step left to take. Fails with
/// `Cancelled` if it was stopped short of its end.
Result<std::optional<Values>> supervise(const StateClient &client, const TrainingProgram &program,
                                        const SupervisorOptions &options);

/// Lets the job's other tasks know of a worker that has failed before it could join.
void reportFailure(const StateClient &client, const Status &failure);

} // namespace dtf

#endif // DTF_TRAINING_SUPERVISOR_H
