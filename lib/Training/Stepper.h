#ifndef DTF_TRAINING_STEPPER_H
#define DTF_TRAINING_STEPPER_H

#include "Interrupter.h"
#include "Roster.h"

namespace dtf {

/// Takes a worker's steps so that the state has each of them wholly or not at all. A step that
/// fails is undone. One that outlasts a pause, or a request to stop, is held where it is, and the
/// checkpoint leaves it out. Both work as far as the tasks' journals reach.
class Stepper {
public:
  Stepper(const Job &job, Roster &roster, Interrupter &interrupter);

  Result<Values> step(RunOptions options);
  /// Whether a step is under way, and its number.
  std::optional<uint64_t> current() const;
  /// Whether a step that has failed has left some of its changes behind.
  bool hasTorn() const { return isTorn; }

  /// Stands still between two steps, for as long as a checkpoint needs that.
  Status obeyPause(uint64_t nextStep);
  /// The job has reached its goal, so a step that does not end is given up.
  void noteNeedless() { isNeedless = true; }
  bool wasNeedless() const { return isNeedless; }
  /// Whether the worker is to stop, and has nothing more to wait for.
  bool mayLeave(const proto::Registry &registry) const;
  /// Fills in what the chief needs to know of a worker in this phase.
  void describe(proto::Registration &registration, proto::Registration::Phase phase, uint64_t step,
                const proto::Registry &registry) const;

private:
  using Ask = proto::Question::Journal;
  struct Verdict {
    bool canUndo = true, isRunning = false;
    /// What the step waits for that only another step can give.
    std::string blockedAt;
  };

  Result<Verdict> consult(uint64_t id, Ask::Action action) const;
  bool undo(uint64_t id) const;
  bool isHaltWanted(const proto::Registry &registry) const;
  void watch(const std::stop_token &stop);
  /// Requires `holding`. Returns what the step is blocked at if it could not be held.
  std::string hold(uint64_t id);
  void tellOfWait(uint64_t id) const;

  const Job &job;
  Roster &roster;
  Interrupter &interrupter;
  const uint64_t stopRequest = uniqueNumber();
  bool isTorn = false;
  std::atomic<bool> hasStepped = false, isNeedless = false;
  /// Those of the step that is under way. Between steps the journal is zero.
  std::atomic<uint64_t> journal = 0, number = 0;
  /// A step cannot end while this is locked.
  std::mutex holding;
  bool isHeld = false;
  std::jthread watcher;
};

} // namespace dtf

#endif // DTF_TRAINING_STEPPER_H
