#ifndef DTF_TRAINING_CHECKPOINTER_H
#define DTF_TRAINING_CHECKPOINTER_H

#include "Halting.h"
#include "Interrupter.h"
#include "Preparation.h"

namespace dtf {

/// Takes the chief's checkpoints on a thread of its own: when they are due, and before a task that
/// has been asked to stop may go. Workers wait only while the tensors travel to the file.
class Checkpointer {
public:
  Checkpointer(const Job &job, Roster &roster, Archive &archive, const Prepared &prepared,
               Interrupter &interrupter);

  /// Returns once the workers have been told to pause, so that the caller's next step comes after
  /// the cut.
  void requestNow();
  /// Takes the last one, when the chief has stopped stepping. The workers stay paused.
  /// Unless the state `isWhole`, it only says whether the last one had been taken before.
  Status finish(bool isWhole);

private:
  /// Where each worker is that has taken steps. It changes whenever the state may have.
  using Positions = std::map<std::string, uint64_t>;
  static Positions positionsIn(const proto::Registry &registry);

  void work(const std::stop_token &stop);
  /// Sets `leavers` to the requests to stop that it has served.
  Status take(bool isLast, const std::stop_token &stop);
  Status takeOnce(bool isLast, const std::stop_token &stop);
  Status resume();
  /// Whether training cannot go on without one of the `leavers`.
  bool losesChiefOrHost() const;
  Status dismiss();

  const Job &job;
  Roster &roster;
  Archive &archive;
  const uint64_t generation;
  Interrupter &interrupter;
  std::atomic<bool> isRequested = false;
  std::optional<Positions> saved;
  std::map<std::string, uint64_t> leavers;
  Blockages blockages;
  bool isFailing = false;
  /// The outcome of the checkpoint for a chief or a host that has been stopped. No step follows it.
  std::optional<Status> last;
  std::jthread thread;
};

} // namespace dtf

#endif // DTF_TRAINING_CHECKPOINTER_H
