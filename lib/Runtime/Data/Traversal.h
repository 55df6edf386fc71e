#ifndef DTF_RUNTIME_DATA_TRAVERSAL_H
#define DTF_RUNTIME_DATA_TRAVERSAL_H

#include "Cursor.h"

#include "dtf/Runtime/Step.h"

namespace dtf::data {

/// An iterator's way through one dataset. It works on the cursors whenever a step waits for an
/// element, or a cursor can do something ahead. It holds no thread in between.
class Traversal : public Waitable, public Observer, public std::enable_shared_from_this<Traversal> {
public:
  /// `type` is the iterator's, which its saved position names.
  Traversal(std::string name, std::string type, DatasetPointer dataset, ThreadPool &pool)
      : name(std::move(name)), type(std::move(type)), dataset(std::move(dataset)), context{pool},
        root(this->dataset) {}

  /// Finishes a call of `data.next` on `iterator`, now or later.
  void request(const Call &call, bool orNone, const Resource &iterator);

  /// As `Resource::save`, with `taken` put back in front.
  Result<std::vector<Tensor>> save(std::span<const Buffered<Element> *const> taken = {});
  /// Requires that nothing has been asked for yet.
  Status restore(Position position);
  /// Another that is at the dataset's start.
  std::shared_ptr<Traversal> afresh() const;

  void notify() override;
  void wake() override;
  void listWaitsOf(const Step &step, Waits &waits) override;

private:
  struct Taken;
  struct Waiter {
    Call call;
    bool orNone = false;
    /// Null unless the step keeps a journal.
    Taken *taken = nullptr;
  };
  /// Calls that are finished once no lock is held, since that runs other kernels.
  using Served = absl::InlinedVector<std::pair<Call, Status>, 1>;

  /// One turn of a job in the pool.
  void work();
  /// These require `cursorMutex`. The first returns whether there is more to do at once.
  bool serveAndAdvance(Served &served, bool mayAdvance);
  void serve(Served &served);
  Status deliver(const Waiter &waiter, Poll poll);

  const std::string name, type;
  const DatasetPointer dataset;

  /// It comes before `mutex`, and guards the next four.
  std::mutex cursorMutex;
  Context context;
  Stream root;
  /// What has left the cursors, and no step has kept.
  Buffered<Outcome> spare;
  /// A lack of memory may leave the cursors in any state, so that failure stays.
  Status breakdown;

  std::mutex mutex;
  std::deque<Waiter> waiters;
  /// A job is in the pool or at work; and something has happened since it last looked.
  bool hasJob = false, isNotified = false;
  /// The last step that waited has failed, so nothing is done until another comes.
  bool isPaused = false;
};

} // namespace dtf::data

#endif // DTF_RUNTIME_DATA_TRAVERSAL_H
