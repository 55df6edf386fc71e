#include "Halting.h"

namespace dtf {

/// A blocked step may be waiting for a worker that has halted, so those go on after a while. So may
/// one that loops on a variable, but that looks like any long step. Both times double.
static constexpr double kFirstPatienceSeconds = 0.5, kMostPatienceSeconds = 4;
static constexpr double kLongStepSeconds = 60;
/// How long steps may stay blocked before a checkpoint is given up. Schedulers commonly allow 30 s
/// for stopping.
static constexpr double kBlockedSeconds = 300, kBlockedSecondsAtStop = 10;

std::map<std::string, uint64_t> stopRequestsIn(const proto::Registry &registry) {
  std::map<std::string, uint64_t> requests;
  for (const auto &[name, registration] : registry.registrations())
    if (registration.stop_request() != 0 && isPresent(registration) &&
        std::ranges::count(registry.orders().dismissed(), registration.stop_request()) == 0)
      requests[name] = registration.stop_request();
  return requests;
}

namespace {

/// The active workers, as one version of the registry shows them during a pause.
struct Standstill {
  Standstill(const Job &job, const proto::Registry &registry) {
    // The rounds that some worker is in, and has completed.
    uint64_t entered = 0, completed = 0;
    for (const auto &[worker, registration] : registry.registrations()) {
      if (registration.generation() == registry.orders().generation() &&
          registration.phase() != proto::Registration::WAITING)
        completed = std::max(completed, registration.step());
      if (registration.phase() == proto::Registration::TRAINING &&
          registration.pause() == registry.orders().pause())
        entered = std::max(entered, registration.step() + 1);
    }
    for (const auto &[worker, registration] : registry.registrations()) {
      if (!isActive(registration))
        continue;
      active.insert(worker);
      bool isHeld = registration.phase() == proto::Registration::HELD;
      uint64_t limit = limitOf(registry, worker);
      if (registration.phase() == proto::Registration::TRAINING ||
          registration.pause() != registry.orders().pause() ||
          (isHeld ? registration.limit() != limit : registration.step() < limit)) {
        moving.push_back(worker);
        if (registration.pause() == registry.orders().pause() && !registration.blocked_at().empty())
          blocked.push_back(worker);
        continue;
      }
      (isHeld ? held : paused).push_back(worker);
      if (isHeld ? job.isStrict() && registration.step() < completed
                 : job.isSynchronous() && registration.step() < entered)
        laggards.push_back(worker);
    }
  }

  std::set<std::string> active;
  std::vector<std::string> moving, held, paused;
  /// Synchronous workers that have halted in a round that others are in, or are past.
  std::vector<std::string> laggards;
  /// The moving ones whose steps wait at a queue or the like.
  std::vector<std::string> blocked;
};

/// Lets each of them go on to the end of a step.
Status release(Roster &roster, const proto::Registry &registry,
               const std::vector<std::string> &workers) {
  if (workers.empty())
    return {};
  return roster.editOrders([&](proto::Orders &orders) {
    for (const std::string &worker : workers)
      (*orders.mutable_limits())[worker] =
          std::max(registrationOf(registry, worker).step(), limitOf(registry, worker)) + 1;
  });
}

/// In words, the steps that have been blocked for `seconds`. None while any worker is still in a
/// step that it had begun before the pause and that is not blocked, since that may end the wait.
std::vector<std::string> findStuck(const Standstill &now, const proto::Registry &registry,
                                   double seconds, Blockages &blockages) {
  std::erase_if(blockages, [&](const auto &each) {
    proto::Registration registration = registrationOf(registry, each.first.first);
    return !isActive(registration) || registration.step() != each.first.second;
  });
  std::vector<std::string> stuck;
  for (const std::string &worker : now.blocked) {
    proto::Registration registration = registrationOf(registry, worker);
    if (secondsSince(
            blockages.try_emplace({worker, registration.step()}, Clock::now()).first->second) >=
        seconds)
      stuck.push_back(strCat("step ", registration.step(), " of ", worker, " waits for ",
                             registration.blocked_at()));
  }
  for (const std::string &worker : now.moving)
    if (limitOf(registry, worker) == 0 && std::ranges::count(now.blocked, worker) == 0)
      return {};
  return stuck;
}

} // namespace

Status haltWorkers(const Job &job, Roster &roster, bool isLast, Blockages &blockages,
                   const std::stop_token &stop) {
  DTF_TRY(roster.editOrders([](proto::Orders &orders) {
    orders.set_pause(uniqueNumber());
    orders.clear_limits();
  }));
  proto::Registry registry = roster.registry();
  std::set<std::string> active = Standstill(job, registry).active;
  double patience = kFirstPatienceSeconds, longPatience = kLongStepSeconds;
  for (Clock::time_point releasedAt = Clock::now(); !stop.stop_requested();) {
    DTF_TRY(roster.lost());
    registry = roster.registry();
    Standstill now(job, registry);
    // A worker that has gone may have left half of a round to those that are held.
    if (now.active != std::exchange(active, now.active) && job.isSynchronous())
      now.laggards.insert(now.laggards.end(), now.held.begin(), now.held.end());
    if (now.moving.empty() && now.laggards.empty())
      return {};

    bool isStopping = isLast || !stopRequestsIn(registry).empty();
    std::vector<std::string> stuck =
        findStuck(now, registry, isStopping ? kBlockedSecondsAtStop : kBlockedSeconds, blockages);
    if (job.isSynchronous() && isStopping) {
      // No variable that is trained changes before the round has met.
      if (now.laggards.empty() && now.blocked.size() == now.moving.size() &&
          (!stuck.empty() || now.active.size() < job.program.entry->quorum()))
        return {};
    } else if (!stuck.empty()) {
      return Status(StatusCode::DeadlineExceeded, strJoin(stuck, ", and ", 4),
                    ", and has changed the state already");
    }

    // Once a round is stuck, releasing the held workers would only put off the verdict.
    if (stuck.empty() &&
        secondsSince(releasedAt) > (now.blocked.empty() ? longPatience : patience)) {
      longPatience *= now.blocked.empty() ? 2 : 1;
      now.laggards.insert(now.laggards.end(), now.held.begin(), now.held.end());
      if (!job.isSynchronous())
        now.laggards.insert(now.laggards.end(), now.paused.begin(), now.paused.end());
      releasedAt = Clock::now();
      patience = std::min(patience * 2, kMostPatienceSeconds);
    }
    DTF_TRY(release(roster, registry, now.laggards));
    roster.waitUntil(
        [&](const proto::Registry &latest) { return latest.version() != registry.version(); },
        kFirstPatienceSeconds / 4, stop);
  }
  return Status(StatusCode::Cancelled, "the checkpoint was called off");
}

} // namespace dtf
