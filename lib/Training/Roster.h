#ifndef DTF_TRAINING_ROSTER_H
#define DTF_TRAINING_ROSTER_H

#include "Job.h"
#include "Registrations.h"

#include <condition_variable>
#include <thread>

namespace dtf {

/// A worker's live copy of the job's registry, and its way to write there. Threads may share one.
class Roster {
public:
  explicit Roster(const Job &job) : job(job) {}

  /// Changes this worker's registration. The first call waits for the registry's task, and begins
  /// to watch it.
  Status editRegistration(absl::FunctionRef<void(proto::Registration &)> edit);
  /// Only the chief gives orders.
  Status editOrders(absl::FunctionRef<void(proto::Orders &)> edit);
  /// The worker's last word, to each of the job's hosts that is still there.
  void signOff(absl::FunctionRef<void(proto::Registration &)> edit,
               const std::optional<proto::Orders> &orders = std::nullopt);

  proto::Registry registry() const;
  /// Why the copy is no longer kept up, if so.
  Status lost() const;
  /// Looks at the registry without copying it.
  bool holds(absl::FunctionRef<bool(const proto::Registry &)> test) const;
  /// Returns whether `test` came to hold. It gives up after `seconds`, on `stop`, or if the
  /// registry is lost.
  bool waitUntil(absl::FunctionRef<bool(const proto::Registry &)> test, double seconds,
                 const std::stop_token &stop = {}) const;
  /// Makes waiters test again, since something beside the registry has changed.
  void nudge() const;

private:
  Status post(const proto::Question &question);
  Status accept(const Result<Answer> &answer);
  void watch(const std::stop_token &stop);

  const Job &job;
  /// Held from an edit until it is posted, so that posts arrive in order.
  std::mutex posting;
  proto::Registration registration;

  mutable std::mutex mutex;
  mutable std::condition_variable_any changed;
  std::optional<proto::Registry> latest;
  Status failure;
  std::jthread watcher;
};

} // namespace dtf

#endif // DTF_TRAINING_ROSTER_H
