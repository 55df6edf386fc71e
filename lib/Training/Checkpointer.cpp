#include "Checkpointer.h"

#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Training/SavedState.h"

namespace dtf {

/// A step that takes longer than this may be waiting for a worker that has paused.
static constexpr double kFirstPatienceSeconds = 0.5;
/// Patience doubles this often before the checkpoint is put off.
static constexpr int kMaxDoublings = 9;

Checkpointer::Checkpointer(const Job &job, Roster &roster, uint64_t generation,
                           std::function<void(const Status &)> fail)
    : job(job), roster(roster), generation(generation), fail(std::move(fail)),
      thread([this](const std::stop_token &stop) { work(stop); }) {}

void Checkpointer::work(const std::stop_token &stop) {
  while (true) {
    roster.waitUntil([&](const proto::Board &) { return isRequested.load(); },
                     job.options.checkpointSeconds, stop);
    if (stop.stop_requested())
      return;
    if (Status status = take(stop); !status.ok())
      return fail(status);
  }
}

void Checkpointer::requestNow(const std::stop_token &stop) {
  isRequested = true;
  roster.nudge();
  // A pause that is under way waits for the caller to halt, so it must not be waited out.
  roster.waitUntil(
      [&](const proto::Board &board) { return !isRequested || board.orders().pause() != 0; },
      HUGE_VAL, stop);
}

Status Checkpointer::finish() {
  thread = {};
  return take({});
}

static std::vector<std::string> stillMoving(const proto::Board &board, uint64_t pause) {
  std::vector<std::string> moving;
  for (const auto &[worker, card] : board.cards()) {
    auto limit = board.orders().limits().find(worker);
    bool hasHalted = card.phase() == proto::Card::PAUSED && card.pause() == pause &&
                     (limit == board.orders().limits().end() || card.step() >= limit->second);
    if (isActive(card) && !hasHalted)
      moving.push_back(worker);
  }
  std::ranges::sort(moving);
  return moving;
}

/// The paused workers that one in a step may be waiting for: those that have yet to reach its
/// round.
static std::vector<std::string> laggardsIn(const proto::Board &board, bool takesAll) {
  uint64_t pause = board.orders().pause();
  std::vector<std::string> moving = stillMoving(board, pause);
  uint64_t front = 0;
  for (const auto &[worker, card] : board.cards())
    if (card.phase() == proto::Card::TRAINING && card.pause() == pause)
      front = std::max(front, card.step() + 1);
  std::vector<std::string> laggards;
  for (const auto &[worker, card] : board.cards())
    if (isActive(card) && std::ranges::count(moving, worker) == 0 &&
        (takesAll || card.step() < front))
      laggards.push_back(worker);
  return laggards;
}

Status Checkpointer::releaseLaggards(const proto::Board &board, bool releasesAll) {
  return roster.editOrders([&](proto::Orders &orders) {
    for (const std::string &worker : laggardsIn(board, releasesAll))
      (*orders.mutable_limits())[worker] = cardOf(board, worker).step() + 1;
  });
}

Result<std::vector<std::string>> Checkpointer::haltWorkers(uint64_t pause,
                                                           const std::stop_token &stop) {
  proto::Board board;
  auto needsAction = [&](const proto::Board &latest) {
    board = latest;
    return stillMoving(board, pause).empty() ||
           (job.isSynchronous() && !laggardsIn(board, false).empty());
  };
  // A chief that is being stopped has little time.
  int maxDoublings = job.options.stop.stop_requested() ? 3 : kMaxDoublings;
  for (int doublings = 0; doublings <= maxDoublings && !stop.stop_requested();) {
    bool isInTime =
        roster.waitUntil(needsAction, std::ldexp(kFirstPatienceSeconds, doublings), stop);
    DTF_TRY(roster.lost());
    // In lock-step, what still moves after the chief has left is waiting for it, and changes
    // nothing.
    bool areWaitingForChief = !isInTime && job.isStrict() && !isActive(cardOf(board, job.chief));
    if (stillMoving(board, pause).empty() || areWaitingForChief)
      return std::vector<std::string>();
    doublings += isInTime ? 0 : 1;
    if (isInTime || !job.isSynchronous())
      DTF_TRY(releaseLaggards(board, /*releasesAll=*/!isInTime));
  }
  return stop.stop_requested() ? job.workers : stillMoving(board, pause);
}

Status Checkpointer::write(const proto::Board &board, const std::function<Status()> &resume) const {
  auto step = static_cast<int64_t>(cardOf(board, job.chief).step());
  DTF_ASSIGN(StateValues counters, job.client.read(job.globalStep));
  for (const auto &[state, tensors] : counters)
    step = countIn(tensors.front()).value_or(step);
  auto fill = [&](CheckpointWriter &writer) -> Status {
    DTF_TRY(saveState(job.client, job.program.state, writer));
    DTF_ASSIGN(StateValues records,
               job.client.readAll(job.keepers.front(), std::string(kWorkerPrefix)));
    for (const auto &[state, tensors] : records)
      DTF_TRY(writer.add({state.key(), tensors.front()}));
    // A keeper that has restarted answers too, but with nothing.
    DTF_ASSIGN(uint64_t common, job.commonGeneration({}));
    return common == generation ? resume() : Status(StatusCode::Aborted, "a ps task has restarted");
  };
  return addCheckpoint(job.options.logdir, step, fill, job.options.checkpointsKept).status();
}

Status Checkpointer::take(const std::stop_token &stop) {
  uint64_t pause = uniqueNumber();
  auto order = [&](uint64_t value) {
    return roster.editOrders([&](proto::Orders &orders) {
      orders.set_pause(value);
      orders.clear_limits();
    });
  };
  DTF_TRY(order(pause));
  DTF_ASSIGN(std::vector<std::string> moving, haltWorkers(pause, stop));
  // This cut serves every request so far.
  isRequested = false;
  roster.nudge();
  proto::Board board = roster.board();
  std::map<std::string, uint64_t> steps;
  for (const auto &[worker, card] : board.cards())
    steps[worker] = card.step();
  if (!moving.empty() && !stop.stop_requested())
    job.notify("no checkpoint was taken, since a step does not end on " + strJoin(moving, ", ", 8));
  if (!moving.empty() || steps == savedSteps)
    return order(0);

  bool isPaused = true;
  auto resume = [&] { return std::exchange(isPaused, false) ? order(0) : Status(); };
  Status written = write(board, resume);
  DTF_TRY(resume());
  DTF_TRY(written);
  savedSteps = steps;
  return {};
}

} // namespace dtf
