#ifndef DTF_TRAINING_CHECKPOINTER_H
#define DTF_TRAINING_CHECKPOINTER_H

#include "Roster.h"

namespace dtf {

/// Takes the chief's checkpoints, on a thread of its own. Each is a cut at which no worker is
/// within a step, so it holds every step wholly or not at all. Workers wait only while the tensors
/// travel to the file.
class Checkpointer {
public:
  /// `fail` hears why no more checkpoints can be taken.
  Checkpointer(const Job &job, Roster &roster, uint64_t generation,
               std::function<void(const Status &)> fail);

  /// Returns once the workers have been told to pause, so that the caller's next step comes after
  /// the cut.
  void requestNow(const std::stop_token &stop);
  /// Takes the last one, when the chief has stopped stepping.
  Status finish();

private:
  void work(const std::stop_token &stop);
  Status take(const std::stop_token &stop);
  /// Returns the workers that did not come to a halt.
  Result<std::vector<std::string>> haltWorkers(uint64_t pause, const std::stop_token &stop);
  Status releaseLaggards(const proto::Board &board, bool releasesAll);
  /// Writes the cut, and calls `resume` before it waits for the disk.
  Status write(const proto::Board &board, const std::function<Status()> &resume) const;

  const Job &job;
  Roster &roster;
  const uint64_t generation;
  const std::function<void(const Status &)> fail;
  std::atomic<bool> isRequested = false;
  /// The workers' steps at the last checkpoint.
  std::map<std::string, uint64_t> savedSteps;
  std::jthread thread;
};

} // namespace dtf

#endif // DTF_TRAINING_CHECKPOINTER_H
