#include "Quorum.h"

namespace dtf {

Status QuorumWatch::check(const proto::Board &board, uint64_t step) {
  std::vector<std::string> finished, absent;
  for (const std::string &worker : job.workers) {
    proto::Card card = cardOf(board, worker);
    bool hasFinished = card.phase() == proto::Card::CLOSING ||
                       (card.phase() == proto::Card::FINISHED && seen.contains(worker));
    if (card.phase() == proto::Card::WAITING || isActive(card))
      seen.insert(worker);
    else if (!hasFinished)
      absent.push_back(worker);
    else if (card.step() <= step)
      finished.push_back(worker);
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
  if (finished.size() > spare || (spare > 0 && !finished.empty()))
    return Status(spare > 0 ? StatusCode::OutOfRange : StatusCode::FailedPrecondition, need,
                  strJoin(finished, ", ", 8),
                  " finished before it; give all workers the same --stop-at-step");
  shortSince = shortSince.value_or(Clock::now());
  double limit = job.client.patience().peerTimeoutSeconds;
  if (secondsSince(*shortSince) > limit)
    return Status(StatusCode::DeadlineExceeded, need, strJoin(absent, ", ", 8), " stayed away for ",
                  limit, " s; start them, raise --peer-timeout, or allow --backup-workers");
  if (secondsSince(*shortSince) > kNoticeSeconds && !std::exchange(hasNotified, true))
    job.notify(need + "it is waiting for " + strJoin(absent, ", ", 8));
  return {};
}

} // namespace dtf
