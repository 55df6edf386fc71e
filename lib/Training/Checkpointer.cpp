#include "Checkpointer.h"

namespace dtf {

/// After a failure, the next try comes at the latest after this; and for a last checkpoint, this.
static constexpr double kRetrySeconds = 30, kLastRetrySeconds = 0.5;

Checkpointer::Positions Checkpointer::positionsIn(const proto::Registry &registry) {
  Positions positions;
  for (const auto &[worker, registration] : registry.registrations())
    if (isOfThisRun(registration, registry) &&
        (registration.has_stepped() || registration.was_lost()))
      positions[worker] =
          registration.was_lost() ? UINT64_MAX - registration.step() : registration.step();
  return positions;
}

Checkpointer::Checkpointer(const Job &job, Roster &roster, Archive &archive,
                           const Prepared &prepared, Interrupter &interrupter)
    : job(job), roster(roster), archive(archive), generation(prepared.generation),
      interrupter(interrupter),
      saved(prepared.savedAt ? std::optional(positionsIn(*prepared.savedAt)) : std::nullopt),
      thread([this](const std::stop_token &stop) { work(stop); }) {}

/// Whether the failure is the job's, or only that of one checkpoint, as a full disk is.
static bool endsAttempt(const Status &status) {
  return status.code() == StatusCode::Aborted || status.code() == StatusCode::Unavailable ||
         status.code() == StatusCode::InvalidArgument || status.code() == StatusCode::Cancelled;
}

void Checkpointer::work(const std::stop_token &stop) {
  auto isDue = [&](const proto::Registry &registry) {
    return isRequested || !stopRequestsIn(registry).empty();
  };
  while (true) {
    roster.waitUntil(
        isDue, std::min(job.options.checkpointSeconds, isFailing ? kRetrySeconds : 1e9), stop);
    Status status = stop.stop_requested() ? Status() : take(/*isLast=*/false, stop);
    if (losesChiefOrHost() && status.code() != StatusCode::Cancelled)
      last = status;
    if (stop.stop_requested())
      return;
    if (!endsAttempt(status))
      status = dismiss();
    if (!status.ok())
      interrupter.interrupt(status);
    if (!status.ok() || last)
      return;
  }
}

void Checkpointer::requestNow() {
  isRequested = true;
  roster.nudge();
  // A pause that is under way waits for the caller to halt, so it must not be waited out.
  roster.waitUntil(
      [&](const proto::Registry &registry) {
        return !isRequested || registry.orders().pause() != 0;
      },
      HUGE_VAL, interrupter.token());
}

Status Checkpointer::finish(bool isWhole) {
  thread = {};
  if (last)
    return *last;
  return isWhole ? take(/*isLast=*/true, {})
                 : Status(StatusCode::DataLoss, "a step has changed the state only in part");
}

bool Checkpointer::losesChiefOrHost() const {
  return std::ranges::any_of(leavers, [&](const auto &leaver) {
    return leaver.first == job.self || leaver.first.starts_with(kHostPrefix);
  });
}

Status Checkpointer::resume() {
  if (roster.holds([](const proto::Registry &registry) { return registry.orders().pause() == 0; }))
    return {};
  return roster.editOrders([](proto::Orders &orders) {
    orders.set_pause(0);
    orders.clear_limits();
  });
}

Status Checkpointer::takeOnce(bool isLast, const std::stop_token &stop) {
  Status halted = haltWorkers(job, roster, isLast, blockages, stop);
  // This cut serves every request so far.
  isRequested = false;
  roster.nudge();
  proto::Registry registry = roster.registry();
  leavers = stopRequestsIn(registry);
  DTF_TRY(halted);
  if (positionsIn(registry) == saved)
    return {};

  auto step = static_cast<int64_t>(registrationOf(registry, job.chief).step());
  DTF_ASSIGN(StateValues counters, job.client.read(job.globalStep));
  for (const auto &[state, tensors] : counters)
    step = countIn(tensors.front()).value_or(step);
  DTF_TRY(archive.add(step, generation, [&]() -> Status {
    // A keeper that has restarted answers too, but with nothing.
    DTF_ASSIGN(uint64_t common, job.commonGeneration({}));
    if (common != generation)
      return Status(StatusCode::Aborted, "a ps task has restarted");
    return isLast || losesChiefOrHost() ? Status() : resume();
  }));
  saved = positionsIn(registry);
  return roster.editOrders([&](proto::Orders &orders) { orders.set_serial(archive.serial()); });
}

Status Checkpointer::take(bool isLast, const std::stop_token &stop) {
  for (Clock::time_point start = Clock::now();;) {
    Status status = takeOnce(isLast, stop);
    if (endsAttempt(status))
      return status;
    bool isLastChance = isLast || losesChiefOrHost();
    bool triesAgain = !status.ok() && isLastChance &&
                      status.code() != StatusCode::DeadlineExceeded &&
                      secondsSince(start) < job.peerTimeout();
    if (status.ok() && isFailing)
      job.notify("checkpoints are being saved again");
    else if (!status.ok() &&
             (!isFailing || (isLastChance && secondsSince(start) < kLastRetrySeconds)))
      job.notify(strCat("no checkpoint was taken: ", status.message(),
                        triesAgain     ? "; trying again until --peer-timeout"
                        : isLastChance ? ""
                                       : "; training goes on"));
    isFailing = !status.ok();
    if (!isLastChance)
      DTF_TRY(resume());
    if (!triesAgain)
      return status;
    roster.waitUntil([](const proto::Registry &) { return false; }, kLastRetrySeconds, stop);
  }
}

Status Checkpointer::dismiss() {
  // A chief that leaves has more to say to the hosts. They go when it has.
  std::map<std::string, uint64_t> dismissed = std::exchange(leavers, {});
  auto isHost = [](const auto &leaver) { return leaver.first.starts_with(kHostPrefix); };
  if (dismissed.contains(job.self))
    std::erase_if(dismissed, isHost);
  if (dismissed.empty())
    return {};
  DTF_TRY(roster.editOrders([&](proto::Orders &orders) {
    for (const auto &[name, request] : dismissed)
      orders.add_dismissed(request);
  }));
  auto host = std::ranges::find_if(dismissed, isHost);
  if (host == dismissed.end())
    return {};
  roster.waitUntil(
      [&](const proto::Registry &registry) {
        return !isPresent(registrationOf(registry, host->first));
      },
      job.peerTimeout(), interrupter.token());
  return Status(StatusCode::Aborted, "task ", host->first.substr(kHostPrefix.size()),
                " has been stopped");
}

} // namespace dtf
