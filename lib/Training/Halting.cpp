#include "Halting.h"

namespace dtf {

/// A step that takes longer than this may be waiting for a worker that has halted. The time
/// doubles.
static constexpr double kFirstPatienceSeconds = 0.5, kMostPatienceSeconds = 4;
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
          blocked.push_back(
              strCat("step ", card.step(), " of ", worker, " waits for ", card.blocked_at()));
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
  /// In words, for each of the moving ones that is.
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

} // namespace

Status haltWorkers(const Job &job, Roster &roster, bool isLast, const std::stop_token &stop) {
  DTF_TRY(roster.editOrders([](proto::Orders &orders) {
    orders.set_pause(uniqueNumber());
    orders.clear_limits();
  }));
  proto::Board board = roster.board();
  std::set<std::string> active = Standstill(job, board).active;
  double patience = kFirstPatienceSeconds;
  for (Clock::time_point releasedAt = Clock::now(), movedAt = releasedAt; !stop.stop_requested();) {
    DTF_TRY(roster.lost());
    board = roster.board();
    Standstill now(job, board);
    // A worker that has gone may have left half of a round to those that are held.
    if (now.active != std::exchange(active, now.active) && job.isSynchronous())
      now.laggards.insert(now.laggards.end(), now.held.begin(), now.held.end());
    if (now.moving.empty() && now.laggards.empty())
      return {};

    bool isStopping = isLast || !stopRequestsOn(board).empty();
    if (now.blocked.size() < now.moving.size() || !now.laggards.empty()) {
      movedAt = Clock::now();
    } else if (job.isSynchronous() && isStopping &&
               (now.active.size() < job.program.entry->quorum() ||
                secondsSince(movedAt) > kBlockedSecondsAtStop)) {
      // No variable that is trained changes before the round has met.
      return {};
    } else if (secondsSince(movedAt) > (isStopping ? kBlockedSecondsAtStop : kBlockedSeconds)) {
      return Status(StatusCode::DeadlineExceeded, strJoin(now.blocked, ", and ", 4),
                    ", and has changed the state already");
    }

    if (secondsSince(releasedAt) > patience) {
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
