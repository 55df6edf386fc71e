#include "Joining.h"

#include "dtf/Formats/CheckpointFolder.h"

namespace dtf {

bool isClosed(const Job &job, const proto::Orders &orders) {
  return orders.standing() != proto::Orders::RUNNING &&
         (keepsCheckpoints(orders) || (job.isSynchronous() && !orders.failure().empty()));
}

bool isGoalSaved(const Job &job) {
  const SupervisorOptions &options = job.options;
  if (options.logdir.empty() || !options.stopAtStep || options.overwrites)
    return false;
  Result<Checkpoint> latest = findCheckpoint(options.logdir);
  return latest.ok() && stepInName(latest->prefix()) >= options.stopAtStep &&
         (options.restore.empty() || options.restore == latest->notes().originPath) &&
         latest->verify().ok();
}

/// Fails unless this worker can train with those that the orders are for.
static Status checkTerms(const Job &job, const proto::Orders &orders) {
  for (const auto &[subject, own] : job.terms)
    if (auto theirs = orders.terms().find(subject);
        theirs != orders.terms().end() && theirs->second != own)
      return invalidArgument(job.self, " differs from the chief in ", subject, ": it has \"", own,
                             "\", and the chief \"", theirs->second,
                             "\"; give all workers the same program, flags and data");
  return {};
}

/// Orders outlive their job. While its chief is away, they may be another job's.
static bool seemToBeOurs(const Job &job, const proto::Orders &orders) {
  if (!job.options.logdir.empty() && orders.logdir_as_given() != job.options.logdir)
    return false;
  return (keepsCheckpoints(orders) || orders.program() == job.programName ||
          orders.standing() != proto::Orders::ENDED) &&
         checkTerms(job, orders).ok();
}

bool hasEndedAtGoal(const Job &job, const proto::Orders &orders) {
  return orders.standing() == proto::Orders::ENDED && job.options.stopAtStep &&
         orders.reached() >= *job.options.stopAtStep;
}

namespace {

class Newcomer {
public:
  Newcomer(const Job &job, Roster &roster, const Progress &progress)
      : job(job), roster(roster), progress(progress) {}

  Result<proto::Orders> join() {
    DTF_ASSIGN(proto::Registry registry, job.readRegistry(job.keepers.front(), job.options.stop));
    if (hasFinished(registry, job.self) || (job.options.overwrites && progress.isFirstAttempt))
      staleRun = registry.orders().standing() == proto::Orders::ENDED ? registry.orders().run() : 0;
    // One that has missed a run which failed is more likely late for that than early for the next.
    bool hasMissedFailure = !registry.orders().failure().empty() &&
                            !isOfThisRun(registrationOf(registry, job.self), registry);
    double limit = std::min(job.peerTimeout(), hasMissedFailure ? kLateSeconds : HUGE_VAL);
    DTF_TRY(roster.editRegistration(
        [&](proto::Registration &registration) { registration.set_run(progress.run); }));

    Clock::time_point lastSeen = Clock::now();
    auto hasNews = [&](const proto::Registry &latest) {
      return latest.version() != registry.version();
    };
    for (bool hasNotified = false, hasSeenChief = false; !job.isStopping();) {
      DTF_TRY(roster.lost());
      registry = roster.registry();
      DTF_ASSIGN(bool isIn, tryToJoin(registry));
      if (isIn)
        return registry.orders();
      // A chief that is there may take any time to compile or to restore.
      proto::Registration chief = registrationOf(registry, job.chief);
      if (isPresent(chief)) {
        lastSeen = Clock::now();
        hasSeenChief = true;
      } else if (!chief.failure().empty() && (hasSeenChief || !progress.isFirstAttempt)) {
        return Status(StatusCode::FailedPrecondition, "the chief has failed: ", chief.failure());
      } else if (secondsSince(lastSeen) >= limit) {
        return isLate(registry.orders()) ? Result(registry.orders())
                                         : describeAbsence(registry, limit);
      }
      if (secondsSince(since) > kNoticeSeconds && !std::exchange(hasNotified, true))
        job.notify(strCat("waiting for the chief, ", job.chief, ", to ",
                          progress.isFirstAttempt ? "initialize the state" : "come back"));
      roster.waitUntil(hasNews, std::min(job.peerTimeout(), 0.25), job.options.stop);
    }
    return Status(StatusCode::Cancelled, "stopped while waiting for the chief");
  }

private:
  bool isLate(const proto::Orders &orders) const {
    return hasEndedAtGoal(job, orders) && seemToBeOurs(job, orders);
  }

  Result<bool> tryToJoin(const proto::Registry &registry) {
    const proto::Orders &orders = registry.orders();
    proto::Registration chief = registrationOf(registry, job.chief);
    if (orders.generation() == 0 || orders.generation() == broken ||
        (isPresent(chief) && !isOfThisRun(chief, registry)))
      return false;
    // A worker that has seen the end of this run already has been started for the next.
    // One that has not may have a folder of its own.
    if (hasEndedAtGoal(job, orders))
      return orders.run() != staleRun &&
             (isLate(orders) ||
              (orders.program() == job.programName &&
               std::ranges::count(orders.workers(), job.self) > 0 && checkTerms(job, orders).ok()));
    bool needsChief = keepsCheckpoints(orders) || !seemToBeOurs(job, orders) ||
                      (job.isSynchronous() && orders.standing() == proto::Orders::ENDED);
    if (isClosed(job, orders) || (needsChief && !isPresent(chief)))
      return false;
    if (Status misfit = checkTerms(job, orders); !misfit.ok()) {
      DTF_TRY(roster.editRegistration([&](proto::Registration &registration) {
        registration.set_run(orders.run());
        registration.set_is_misfit(true);
      }));
      return misfit;
    }
    DTF_ASSIGN(uint64_t common, job.commonGeneration(job.options.stop));
    if (common == orders.generation())
      return true;
    broken = orders.generation();
    DTF_TRY(roster.editRegistration(
        [&](proto::Registration &registration) { registration.set_generation(broken); }));
    return false;
  }

  Status describeAbsence(const proto::Registry &registry, double seconds) const {
    const proto::Orders &orders = registry.orders();
    std::string remark;
    if (std::string failure = registrationOf(registry, job.chief).failure(); !failure.empty())
      remark = ". When it last ran, it failed: " + failure;
    else if (Status misfit = checkTerms(job, orders); !misfit.ok())
      remark = ". When it last ran, " + misfit.message();
    else if (orders.standing() == proto::Orders::ENDED && keepsCheckpoints(orders))
      remark = ". It has ended the job, so no more steps would be saved";
    return Status(StatusCode::DeadlineExceeded, "the chief, ", job.chief, ", did not come ",
                  progress.isFirstAttempt ? "" : "back ", "within ", seconds,
                  " s; start it, or raise --peer-timeout", remark);
  }

  const Job &job;
  Roster &roster;
  const Progress &progress;
  const Clock::time_point since = Clock::now();
  /// A generation that some keeper has lost, and a run whose end is not this worker's.
  uint64_t broken = 0, staleRun = 0;
};

} // namespace

Result<proto::Orders> awaitChief(const Job &job, Roster &roster, const Progress &progress) {
  return Newcomer(job, roster, progress).join();
}

} // namespace dtf
