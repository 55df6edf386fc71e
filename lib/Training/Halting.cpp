#include "Halting.h"

namespace dtf {

/// A blocked step may be waiting for a worker that has halted, so those go on after a while. So may
/// one that loops on a variable, but that looks like any long step. Both times double.
static constexpr double kFirstPatienceSeconds = 0.5, kMostPatienceSeconds = 4;
static constexpr double kLongStepSeconds = 60;
/// How long steps may stay blocked before a checkpoint is given up. Schedulers commonly allow 30 s
/// for stopping.
static constexpr double kBlockedSeconds = 300, kBlockedSecondsAtStop = 10;

std::map<std::string, uint64_t> stopRequestsOn(const proto::Board &board) {
  std::map<std::string, uint64_t> requests;
  for (const auto &[name, card] : board.cards())
    if (card.stop_request() != 0 && isPresent(card) &&
        std::ranges::count(board.orders().dismissed(), card.stop_request()) == 0)
      requests[name] = card.stop_request();
  return requests;
}

namespace {

/// The active workers, as one board shows them during a pause.
struct Standstill {
  Standstill(const Job &job, const proto::Board &board) {
    // The rounds that some worker is in, and has completed.
    uint64_t entered = 0, completed = 0;
    for (const auto &[worker, card] : board.cards()) {
      if (card.generation() == board.orders().generation() && card.phase() != proto::Card::WAITING)
        completed = std::max(completed, card.step());
      if (card.phase() == proto::Card::TRAINING && card.pause() == board.orders().pause())
        entered = std::max(entered, card.step() + 1);
    }
    for (const auto &[worker, card] : board.cards()) {
      if (!isActive(card))
        continue;
      active.insert(worker);
      bool isHeld = card.phase() == proto::Card::HELD;
      uint64_t limit = limitOf(board, worker);
      if (card.phase() == proto::Card::TRAINING || card.pause() != board.orders().pause() ||
          (isHeld ? card.limit() != limit : card.step() < limit)) {
        moving.push_back(worker);
        if (card.pause() == board.orders().pause() && !card.blocked_at().empty())
          blocked.push_back(worker);
        continue;
      }
      (isHeld ? held : paused).push_back(worker);
      if (isHeld ? job.isStrict() && card.step() < completed
                 : job.isSynchronous() && card.step() < entered)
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
Status release(Roster &roster, const proto::Board &board, const std::vector<std::string> &workers) {
  if (workers.empty())
    return {};
  return roster.editOrders([&](proto::Orders &orders) {
    for (const std::string &worker : workers)
      (*orders.mutable_limits())[worker] =
          std::max(cardOf(board, worker).step(), limitOf(board, worker)) + 1;
  });
}

/// In words, the steps that have been blocked for `seconds`. None while any worker is still in a
/// step that it had begun before the pause and that is not blocked, since that may end the wait.
std::vector<std::string> findStuck(const Standstill &now, const proto::Board &board, double seconds,
                                   Blockages &blockages) {
  std::erase_if(blockages, [&](const auto &each) {
    proto::Card card = cardOf(board, each.first.first);
    return !isActive(card) || card.step() != each.first.second;
  });
  std::vector<std::string> stuck;
  for (const std::string &worker : now.blocked) {
    proto::Card card = cardOf(board, worker);
    if (secondsSince(blockages.try_emplace({worker, card.step()}, Clock::now()).first->second) >=
        seconds)
      stuck.push_back(
          strCat("step ", card.step(), " of ", worker, " waits for ", card.blocked_at()));
  }
  for (const std::string &worker : now.moving)
    if (limitOf(board, worker) == 0 && std::ranges::count(now.blocked, worker) == 0)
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
  proto::Board board = roster.board();
  std::set<std::string> active = Standstill(job, board).active;
  double patience = kFirstPatienceSeconds, longPatience = kLongStepSeconds;
  for (Clock::time_point releasedAt = Clock::now(); !stop.stop_requested();) {
    DTF_TRY(roster.lost());
    board = roster.board();
    Standstill now(job, board);
    // A worker that has gone may have left half of a round to those that are held.
    if (now.active != std::exchange(active, now.active) && job.isSynchronous())
      now.laggards.insert(now.laggards.end(), now.held.begin(), now.held.end());
    if (now.moving.empty() && now.laggards.empty())
      return {};

    bool isStopping = isLast || !stopRequestsOn(board).empty();
    std::vector<std::string> stuck =
        findStuck(now, board, isStopping ? kBlockedSecondsAtStop : kBlockedSeconds, blockages);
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
    DTF_TRY(release(roster, board, now.laggards));
    roster.waitUntil(
        [&](const proto::Board &latest) { return latest.version() != board.version(); },
        kFirstPatienceSeconds / 4, stop);
  }
  return Status(StatusCode::Cancelled, "the checkpoint was called off");
}

} // namespace dtf
