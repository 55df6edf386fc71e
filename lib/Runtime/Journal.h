#ifndef DTF_RUNTIME_JOURNAL_H
#define DTF_RUNTIME_JOURNAL_H

#include "dtf/Runtime/Step.h"

namespace dtf {

/// What one step has done to one resource.
class Change {
public:
  virtual ~Change() = default;
  /// False once others have built on it.
  virtual bool canUndo() = 0;
  /// Does nothing, and returns false, if it cannot.
  virtual bool undo() = 0;
  /// As `Resource::save`, but as if none of `changes` had been made. They are all to this one's
  /// resource.
  virtual Result<std::vector<Tensor>> saveWithout(std::span<Change *const> changes) = 0;
};

/// The failure of `Change::saveWithout`.
Status changedMeanwhile(const std::string &name);

/// The value of a counter: a scalar that holds a whole number, and could hold its neighbours too.
std::optional<int64_t> wholeNumberIn(const Tensor &value);

/// What one step of a job has changed on one task. A checkpoint holds whole steps, so it would have
/// to wait for ever for one that is blocked. With its journals held, it leaves that step out
/// instead.
///
/// A journal can take back items that went in or out of queues, and writes to small variables, such
/// as counters. Any other change it only notes, since keeping a large old value would cost a copy
/// in every step.
class Journal : public Waitable, public std::enable_shared_from_this<Journal> {
public:
  explicit Journal(uint64_t id) : id(id) {}

  /// The step, while it runs.
  void attach(const std::shared_ptr<Step> &step);
  /// For an instruction that changes state. Returns false if the call is kept until the release.
  bool admit(const Call &call);

  /// The record for `resource`, which is made from `arguments` if it is the first.
  template <typename T, typename... Arguments>
  T &changeTo(const Resource &resource, Arguments &&...arguments) {
    std::scoped_lock lock(mutex);
    std::shared_ptr<Change> &change = changes[&resource];
    if (!change)
      change = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return static_cast<T &>(*change);
  }
  /// After an update of a counter that was at `before`, and under its mutex. What the step has
  /// added can be taken off again, even after others have added more.
  void noteCounted(Variable &counter, int64_t before);
  /// The step has made a change that cannot be taken back, so there is no more to record.
  void noteLasting() { hasLastingChange = true; }
  bool hasLasting() const { return hasLastingChange; }
  /// Null unless the journal is held and has one.
  std::shared_ptr<Change> heldChangeTo(const Resource &resource);

  /// From now on, no instruction of the step begins to change anything.
  void hold();
  void release();
  bool canUndo();
  /// For a step that has failed and no longer runs. Returns whether all of it is undone.
  bool undo();
  Waits listWaits();
  /// Whether a kernel of the step may still be at work here.
  bool isRunning();

  void wake() override;

  const uint64_t id;

private:
  /// Requires that the call has been admitted.
  bool recordVariables(const Call &call);
  std::vector<std::shared_ptr<Change>> listChanges();

  std::mutex mutex;
  std::weak_ptr<Step> step;
  bool isHeld = false;
  std::vector<Call> parked;
  /// Admitted calls that are not recorded yet.
  int numUnrecorded = 0;
  std::atomic<bool> hasLastingChange = false;
  std::map<const Resource *, std::shared_ptr<Change>> changes;
};

} // namespace dtf

#endif // DTF_RUNTIME_JOURNAL_H
