// What the registrations and orders in a job's registry mean.

#ifndef DTF_TRAINING_REGISTRATIONS_H
#define DTF_TRAINING_REGISTRATIONS_H

#include "dtf/control.pb.h"

#include <algorithm>

namespace dtf {

/// A task that only serves posts under its name with this in front.
constexpr std::string_view kHostPrefix = "host/";

/// A worker that has posted nothing is `GONE`.
inline proto::Registration registrationOf(const proto::Registry &registry,
                                          const std::string &worker) {
  if (auto found = registry.registrations().find(worker); found != registry.registrations().end())
    return found->second;
  proto::Registration absent;
  absent.set_phase(proto::Registration::GONE);
  return absent;
}

inline bool isPresent(const proto::Registration &registration) {
  return registration.phase() != proto::Registration::FINISHED &&
         registration.phase() != proto::Registration::GONE;
}

/// Whether it may be changing the state.
inline bool isActive(const proto::Registration &registration) {
  return registration.phase() == proto::Registration::TRAINING ||
         registration.phase() == proto::Registration::PAUSED ||
         registration.phase() == proto::Registration::HELD;
}

/// Registrations outlive their jobs, so most of what one says counts only if this holds.
inline bool isOfThisRun(const proto::Registration &registration, const proto::Registry &registry) {
  return registration.run() != 0 && registration.run() == registry.orders().run();
}

inline bool hasFinished(const proto::Registry &registry, const std::string &worker) {
  proto::Registration registration = registrationOf(registry, worker);
  return registration.phase() == proto::Registration::FINISHED &&
         isOfThisRun(registration, registry);
}

inline bool keepsCheckpoints(const proto::Orders &orders) { return !orders.logdir().empty(); }

/// Zero if the worker has none.
inline uint64_t limitOf(const proto::Registry &registry, const std::string &worker) {
  auto limit = registry.orders().limits().find(worker);
  return limit == registry.orders().limits().end() ? 0 : limit->second;
}

/// Whether a task that has been asked to stop should stay, since the chief will save its work
/// first.
inline bool awaitsDismissal(const proto::Registry &registry, const std::string &chief,
                            uint64_t request) {
  const proto::Orders &orders = registry.orders();
  proto::Registration registration = registrationOf(registry, chief);
  return keepsCheckpoints(orders) && orders.standing() == proto::Orders::RUNNING &&
         isPresent(registration) && isOfThisRun(registration, registry) &&
         std::ranges::count(orders.dismissed(), request) == 0;
}

} // namespace dtf

#endif // DTF_TRAINING_REGISTRATIONS_H
