#include "Quorum.h"

namespace dtf {

Status QuorumWatch::check(const proto::Registry &registry, uint64_t step) {
  std::vector<std::string> finished, starved, absent;
  std::string misfit;
  size_t numMisfits = 0;
  for (const std::string &worker : job.workers) {
    proto::Registration registration = registrationOf(registry, worker);
    bool isDone =
        registration.phase() == proto::Registration::CLOSING || hasFinished(registry, worker);
    if (!isDone && !isPresent(registration))
      absent.push_back(worker);
    if (isDone && registration.step() <= step)
      finished.push_back(worker);
    if (isDone && registration.has_input_ended())
      starved.push_back(worker);
    if (!isPresent(registration) && registration.is_misfit() &&
        isOfThisRun(registration, registry)) {
      misfit = registration.failure();
      ++numMisfits;
    }
  }
  size_t quorum = job.program.entry->quorum();
  size_t spare = job.workers.size() - quorum;
  if (finished.size() + absent.size() <= spare) {
    shortSince.reset();
    hasNotified = false;
    return {};
  }

  std::string need =
      strCat("step ", step, " needs ", quorum, " of the ", job.workers.size(), " workers, but ");
  if (numMisfits > spare)
    return Status(StatusCode::FailedPrecondition, need, misfit);
  // One that has reached the goal shows that all have. One that lacks data leaves room for another.
  if (finished.size() > spare || (spare > 0 && !finished.empty() && starved.empty()))
    return Status(spare > 0 ? StatusCode::OutOfRange : StatusCode::FailedPrecondition, need,
                  starved.empty()
                      ? strJoin(finished, ", ", 8) +
                            " finished before it; give all workers the same --stop-at-step"
                      : "the input of " + strJoin(starved, ", ", 8) +
                            " has ended; give all workers the same amount of data");
  shortSince = shortSince.value_or(Clock::now());
  double limit = job.peerTimeout();
  if (secondsSince(*shortSince) > limit)
    return Status(StatusCode::DeadlineExceeded, need, strJoin(absent, ", ", 8), " stayed away for ",
                  limit, " s; start them, raise --peer-timeout, or allow --backup-workers");
  if (secondsSince(*shortSince) > kNoticeSeconds && !std::exchange(hasNotified, true))
    job.notify(need + "it is waiting for " + strJoin(absent, ", ", 8));
  return {};
}

} // namespace dtf
