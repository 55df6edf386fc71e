// How a worker ends its attempt, and what the chief saves then.

#include "Attempt.h"

#include "WorkerRecord.h"

namespace dtf {

bool Attempt::noteRecoverable(const Status &failure) {
  if (progress.isFirstAttempt || !progress.hasCheckpoints || job.isStopping())
    return false;
  if (failure.code() == StatusCode::Aborted || failure.code() == StatusCode::Unavailable)
    return mayRecover = true;
  // A ps that has come back between two steps has no variables.
  if (failure.code() != StatusCode::FailedPrecondition ||
      !roster.registry().orders().failure().empty())
    return false;
  Result<uint64_t> generation = job.commonGeneration(job.options.stop);
  return mayRecover = !generation.ok() || *generation != progress.generation;
}

Status Attempt::signOff(const Status &outcome, const std::optional<proto::Orders> &orders) {
  bool isStopped = !outcome.ok() && job.isStopping();
  roster.signOff(
      [&](proto::Registration &registration) {
        if (stepper)
          stepper->describe(registration, registration.phase(), progress.nextStep, {});
        registration.set_phase(outcome.ok() ? proto::Registration::FINISHED
                                            : proto::Registration::GONE);
        registration.set_run(registration.is_misfit() ? registration.run() : progress.run);
        registration.set_failure(isStopped ? "" : outcome.message());
        registration.set_has_input_ended(hasInputEnded);
      },
      orders);
  return outcome;
}

Status Attempt::leave(const Status &outcome) {
  if (!outcome.ok() && noteRecoverable(outcome))
    return outcome;
  if (stepper->hasTorn() && !job.isChief() && outcome.code() != StatusCode::Unavailable)
    job.notify(strCat("step ", progress.nextStep, " did not end, and some of its changes stay"));
  // After a failure, the other tasks may be gone.
  Status recorded = outcome.ok() || !stepper->hasTorn() || lacksQuorum
                        ? recordWorker(job, outcome.ok() ? job.client : job.client.hasty(),
                                       progress.nextStep, progress.hasCheckpoints)
                        : Status();
  if (outcome.ok() && noteRecoverable(recorded))
    return recorded;
  Status first = outcome.ok() ? recorded : outcome;
  return job.isChief() ? leaveAsChief(first) : leaveAsWorker(first);
}

/// A worker's steps are done only once somebody is there to save them.
Status Attempt::awaitAbsentChief() {
  auto isThere = [&](const proto::Registry &registry) {
    proto::Registration chief = registrationOf(registry, job.chief);
    return (isPresent(chief) && isOfThisRun(chief, registry)) ||
           registry.orders().standing() != proto::Orders::RUNNING;
  };
  if (!progress.hasCheckpoints || roster.holds(isThere))
    return {};
  DTF_TRY(roster.editRegistration([&](proto::Registration &registration) {
    stepper->describe(registration, proto::Registration::CLOSING, progress.nextStep, {});
  }));
  if (roster.waitUntil(isThere, job.peerTimeout(), job.options.stop))
    return checkOrders(roster.registry());
  DTF_TRY(roster.lost());
  return Status(StatusCode::DeadlineExceeded, "the chief, ", job.chief,
                ", did not come back within ", job.peerTimeout(),
                " s to save the last steps; start it, or raise --peer-timeout");
}

Status Attempt::leaveAsWorker(Status outcome) {
  if (outcome.ok()) {
    outcome = awaitAbsentChief();
    if (noteRecoverable(outcome))
      return outcome;
  }
  if (!outcome.ok() && job.isStopping())
    outcome = Status(StatusCode::Cancelled, "stopped at this worker's step ", progress.nextStep);
  return signOff(outcome);
}

Status Attempt::awaitWorkers() {
  // With a global step as the goal, a late worker has nothing to add.
  bool waitsForLate = archive && (!job.options.stopAtStep || hasInputEnded) && !job.isSynchronous();
  bool areStarted = job.options.others == SupervisorOptions::Others::Started;
  std::vector<std::string> missing;
  Status trouble;
  auto isSettled = [&](const proto::Registry &registry) {
    trouble = checkOrders(registry);
    missing.clear();
    for (const std::string &worker : registry.orders().workers()) {
      proto::Registration registration = registrationOf(registry, worker);
      bool hasFailed = isOfThisRun(registration, registry) && !registration.failure().empty();
      if ((waitsForLate || areStarted) && !hasFinished(registry, worker) && !hasFailed)
        missing.push_back(worker);
    }
    return !trouble.ok() || std::ranges::none_of(job.workers, [&](const std::string &worker) {
      return worker != job.self && isPresent(registrationOf(registry, worker));
    });
  };

  double limit = areStarted ? HUGE_VAL : std::min(job.peerTimeout(), kLateSeconds);
  Clock::time_point start = Clock::now(), busyAt = start;
  for (bool hasNotified = false, hasSaved = false;;) {
    DTF_TRY(roster.lost());
    DTF_TRY(lacksQuorum ? Status() : interrupter.reason());
    proto::Registry registry = roster.registry();
    bool isQuiet = isSettled(registry);
    DTF_TRY(trouble);
    if (isQuiet && (missing.empty() || secondsSince(busyAt) > limit))
      return {};
    if (job.isStopping())
      return waitsForLate ? Status(StatusCode::Cancelled, "stopped") : Status();
    if (!isQuiet)
      busyAt = Clock::now();
    if (secondsSince(start) > 1 && checkpointer && !std::exchange(hasSaved, true))
      checkpointer->requestNow();
    if (secondsSince(busyAt) > 1 && !areStarted && !std::exchange(hasNotified, true))
      job.notify(strCat("waiting up to ", limit, " s for ", strJoin(missing, ", ", 8)));
    roster.waitUntil(
        [&](const proto::Registry &latest) { return latest.version() != registry.version(); }, 0.1,
        job.options.stop);
  }
}

/// Synchronous workers that had data left when the chief had none.
static Status findStranded(const Job &job, const proto::Registry &registry) {
  for (const std::string &worker : job.workers)
    if (proto::Registration registration = registrationOf(registry, worker);
        isOfThisRun(registration, registry) && !registration.failure().empty())
      return Status(StatusCode::FailedPrecondition, worker,
                    " has failed: ", registration.failure());
  return {};
}

Status Attempt::leaveAsChief(Status outcome) {
  // To synchronous workers, `CLOSING` says that the chief has finished.
  Status posted = roster.editRegistration([&](proto::Registration &registration) {
    stepper->describe(registration,
                      outcome.ok() ? proto::Registration::CLOSING : proto::Registration::WAITING,
                      progress.nextStep, {});
    registration.set_generation(outcome.ok() ? progress.generation : 0);
    registration.set_has_input_ended(hasInputEnded);
  });
  if (outcome.ok())
    outcome = posted.ok() ? awaitWorkers() : posted;
  // A step that was given up may have counted itself.
  if (outcome.ok() && archive && !hasInputEnded && !job.isSynchronous() && !job.isStopping())
    if (Result<bool> isDone = isAtGoal(); isDone.ok() && !*isDone)
      outcome = Status(StatusCode::Aborted, "a step has been taken back");
  if (outcome.ok() && hasInputEnded && job.isSynchronous())
    outcome = findStranded(job, roster.registry());
  if (noteRecoverable(outcome))
    return outcome;

  Status saved;
  // The end of an input is no accident, and half of a round has not changed what is trained.
  bool isWhole = !stepper->hasTorn() || hasInputEnded || lacksQuorum;
  if (checkpointer)
    saved = checkpointer->finish(isWhole);
  checkpointer.reset();
  if (noteRecoverable(saved) && outcome.ok())
    return saved;
  mayRecover = false;

  if (archive && saved.ok())
    globalStep = stepInName(archive->latestPrefix());
  bool isStopped = !outcome.ok() && job.isStopping();
  if (isStopped)
    outcome = Status(StatusCode::Cancelled, "stopped at step ", position());
  if (archive && (!outcome.ok() || !saved.ok())) {
    std::string latest = archive->latestPrefix();
    std::string fate = saved.ok()
                           ? "all steps are saved in " + latest
                           : strCat("the last steps are not saved (", saved.message(), ")",
                                    latest.empty() ? "" : "; the latest checkpoint is ", latest);
    outcome = outcome.ok() ? Status(saved.code(), fate)
                           : Status(outcome.code(), outcome.message(), "; ", fate);
  }

  proto::Orders orders = roster.registry().orders();
  orders.set_standing(outcome.ok() ? proto::Orders::ENDED : proto::Orders::SUSPENDED);
  orders.set_failure(isStopped ? "" : outcome.message());
  orders.set_is_saved(archive && saved.ok());
  orders.set_is_torn(saved.code() == StatusCode::DataLoss ||
                     saved.code() == StatusCode::DeadlineExceeded);
  orders.set_reached(position());
  orders.set_pause(0);
  orders.clear_limits();
  return signOff(outcome, orders);
}

} // namespace dtf
