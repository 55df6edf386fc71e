#include "Attempt.h"

#include "Quorum.h"

namespace dtf {

/// After a request to stop, a step has this long to end by itself.
static constexpr double kGraceSeconds = 3;
static constexpr double kMonitorSeconds = 0.1;

Status Attempt::run() {
  DTF_TRY(join());
  DTF_TRY(train());
  return leave();
}

Status Attempt::join() {
  DTF_TRY(roster.editCard([](proto::Card &) {}));
  DTF_ASSIGN(Prepared prepared, job.isChief() ? prepareAsChief(job, roster, progress.isFirstAttempt)
                                              : awaitChief(job, roster));
  needsCheckpoint = prepared.needsCheckpoint;
  // After a mere loss of contact, what this worker has is newer than its record.
  if (prepared.generation != progress.generation) {
    DTF_ASSIGN(progress.nextStep, prepareWorker(job));
  }
  DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
  currentStep = progress.nextStep = round.value_or(progress.nextStep);
  progress.generation = prepared.generation;
  progress.isFirstAttempt = false;
  if (job.options.steps && !progress.endStep)
    progress.endStep = progress.nextStep + *job.options.steps;

  DTF_TRY(roster.editCard([&](proto::Card &card) {
    card.set_phase(proto::Card::TRAINING);
    card.set_generation(progress.generation);
    card.set_step(progress.nextStep);
  }));
  checkpointSteps = roster.board().orders().checkpoint_steps();
  progress.hasCheckpoints = roster.board().orders().keeps_checkpoints();
  if (job.options.logdir.empty())
    return {};
  DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
  TaskId self = job.client.caller();
  DTF_ASSIGN(events, EventWriter::create(strCat(job.options.logdir, "/", self.job, "_", self.index),
                                         globalStep.value_or(progress.nextStep)));
  return events->addGraph(*job.program.entry);
}

Status Attempt::train() {
  std::jthread monitoring([this](const std::stop_token &stop) { monitor(stop); });
  std::vector<std::jthread> background;
  background.reserve(job.program.background.size());
  for (const TrainingProgram::Background &work : job.program.background)
    background.emplace_back(
        [this, &work](const std::stop_token &stop) { runInBackground(work, stop); });
  if (job.isChief() && !job.options.logdir.empty())
    checkpointer.emplace(job, roster, progress.generation,
                         [this](const Status &status) { interrupt(status); });
  if (checkpointer && needsCheckpoint)
    checkpointer->requestNow(interrupter.get_token());

  Status status = stepUntilDone();
  if (Status reason = interruption();
      !reason.ok() && (!status.ok() || reason.code() != StatusCode::OutOfRange))
    status = reason;
  // A closed queue is how an input says that it has ended.
  bool isStopped = status.code() == StatusCode::Cancelled && job.options.stop.stop_requested();
  return status.code() == StatusCode::OutOfRange || isStopped ? Status() : status;
}

Status Attempt::stepUntilDone() {
  while (true) {
    DTF_TRY(obeyPause());
    DTF_ASSIGN(bool done, isDone());
    if (done)
      return {};
    DTF_TRY(step());
    if (checkpointSteps > 0 && progress.nextStep % checkpointSteps == 0)
      meetCheckpoint();
  }
}

void Attempt::meetCheckpoint() {
  // In lock-step, a worker that went ahead would move the cut to the next step. A chief that has
  // come back at this step orders no pause for it.
  auto mayGoOn = [&](const proto::Board &board) {
    proto::Card chief = cardOf(board, job.chief);
    return board.orders().pause() != 0 || !isActive(chief) || chief.step() >= progress.nextStep;
  };
  if (checkpointer)
    checkpointer->requestNow(interrupter.get_token());
  else if (job.isStrict())
    roster.waitUntil(mayGoOn, HUGE_VAL, interrupter.get_token());
}

Result<bool> Attempt::isDone() {
  DTF_TRY(interruption());
  if (job.options.stop.stop_requested() ||
      (progress.endStep && progress.nextStep >= *progress.endStep))
    return true;
  if (!job.options.stopAtStep)
    return false;
  DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
  return globalStep.value_or(progress.nextStep) >= *job.options.stopAtStep;
}

Status Attempt::obeyPause() {
  uint64_t pause = 0;
  auto mustWait = [&](const proto::Board &board) {
    pause = board.orders().pause();
    auto limit = board.orders().limits().find(job.self);
    return pause != 0 && isPresent(cardOf(board, job.chief)) &&
           (limit == board.orders().limits().end() || progress.nextStep >= limit->second);
  };
  auto announce = [&](proto::Card::Phase phase) {
    return roster.editCard([&](proto::Card &card) {
      card.set_phase(phase);
      card.set_pause(pause);
      card.set_step(progress.nextStep);
    });
  };
  // Each post brings the latest board, so a pause that begins meanwhile is not missed.
  for (bool isPaused = false;;) {
    if (!roster.holds(mustWait)) {
      if (!std::exchange(isPaused, false))
        return {};
      DTF_TRY(announce(proto::Card::TRAINING));
      continue;
    }
    DTF_TRY(recordWorker(job, progress.nextStep, /*withOwnState=*/true));
    DTF_TRY(announce(proto::Card::PAUSED));
    uint64_t announced = pause;
    roster.waitUntil(
        [&](const proto::Board &board) { return !mustWait(board) || pause != announced; }, HUGE_VAL,
        interrupter.get_token());
    DTF_TRY(interruption());
    isPaused = true;
  }
}

Status Attempt::step() {
  struct Summaries {
    std::mutex mutex;
    std::string merged;
  };
  std::shared_ptr<Summaries> summaries;
  RunOptions options = job.client.patience();
  options.firstStep = progress.nextStep;
  options.replica = std::ranges::find(job.workers, job.self) - job.workers.begin();
  options.stop = interrupter.get_token();
  if (events && progress.nextStep % job.options.summarySteps == 0) {
    DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
    summaries = std::make_shared<Summaries>();
    options.wantsSummaries = true;
    options.onNotes = [summaries](const proto::Notes &notes) {
      std::scoped_lock lock(summaries->mutex);
      summaries->merged += notes.summaries();
    };
  }

  isStepping = true;
  Result<Values> fetches = job.program.step(options);
  isStepping = false;
  DTF_TRY(fetches.status());
  if (summaries && !summaries->merged.empty())
    DTF_TRY(events->addSummary(globalStep.value_or(progress.nextStep), summaries->merged));
  ++progress.stepsTaken;
  ++progress.nextStep;
  // A backup worker that was too late skips to the round that the others are in.
  if (job.isSynchronous() && !job.isStrict()) {
    DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
    progress.nextStep = std::max<uint64_t>(progress.nextStep, round.value_or(0));
  }
  currentStep = progress.nextStep;
  progress.fetches = std::move(*fetches);

  if (const auto &report = job.options.onStep; report && job.options.stopAtStep)
    report(globalStep ? *globalStep + 1 : static_cast<int64_t>(progress.nextStep),
           job.options.stopAtStep, *progress.fetches);
  else if (report)
    report(static_cast<int64_t>(progress.nextStep), progress.endStep, *progress.fetches);
  return {};
}

Status Attempt::leave() {
  bool isStopped = job.options.stop.stop_requested();
  auto announce = [&](proto::Card::Phase phase) {
    return roster.editCard([&](proto::Card &card) {
      card.set_phase(phase);
      card.set_step(progress.nextStep);
    });
  };
  DTF_TRY(recordWorker(job, progress.nextStep, progress.hasCheckpoints));
  if (!job.isChief()) {
    // The board's task may end as soon as it has heard this.
    std::ignore = announce(isStopped ? proto::Card::GONE : proto::Card::FINISHED);
    return {};
  }

  DTF_TRY(announce(isStopped ? proto::Card::LEAVING : proto::Card::CLOSING));
  Status trouble;
  auto othersAreDone = [&](const proto::Board &board) {
    trouble = checkGeneration(board);
    return !trouble.ok() || std::ranges::all_of(job.workers, [&](const std::string &worker) {
      proto::Card card = cardOf(board, worker);
      return worker == job.self ||
             (job.options.expectsAllWorkers ? card.phase() == proto::Card::FINISHED
                                            : !isPresent(card));
    });
  };
  roster.waitUntil(othersAreDone, HUGE_VAL, job.options.stop);
  DTF_TRY(roster.lost());
  DTF_TRY(trouble);
  if (checkpointer)
    DTF_TRY(checkpointer->finish());

  proto::Question question;
  proto::Question::Post &post = *question.mutable_post();
  isStopped = job.options.stop.stop_requested();
  post.set_worker(job.self);
  post.mutable_card()->set_phase(isStopped ? proto::Card::GONE : proto::Card::FINISHED);
  post.mutable_card()->set_step(progress.nextStep);
  *post.mutable_orders() = roster.board().orders();
  post.mutable_orders()->set_has_ended(!isStopped);
  for (const std::string &task : job.keepers)
    std::ignore = job.client.ask(task, question);
  return {};
}

Status Attempt::checkGeneration(const proto::Board &board) const {
  if (board.orders().generation() != progress.generation)
    return Status(StatusCode::Aborted, "the job's state is being replaced");
  for (const auto &[worker, card] : board.cards())
    if (card.phase() == proto::Card::WAITING && card.generation() == progress.generation)
      return Status(StatusCode::Aborted, worker, " has found that a ps task has restarted");
  return {};
}

void Attempt::monitor(const std::stop_token &stop) {
  QuorumWatch quorum(job);
  std::optional<Clock::time_point> stopSince;
  proto::Board board;
  for (uint64_t answeredPause = 0; !stop.stop_requested();) {
    roster.waitUntil(
        [&](const proto::Board &latest) { return latest.version() != board.version(); },
        kMonitorSeconds, stop);
    board = roster.board();
    Status status = roster.lost().ok() ? checkGeneration(board) : roster.lost();
    // A worker that has finished the step meanwhile is not stuck in it.
    uint64_t step = currentStep;
    if (Status verdict = job.isSynchronous() ? quorum.check(board, step) : Status();
        status.ok() && isStepping && step == currentStep)
      status = verdict;
    if (job.options.stop.stop_requested() && !stopSince)
      stopSince = Clock::now();
    if (stopSince && secondsSince(*stopSince) > kGraceSeconds)
      status =
          Status(StatusCode::Cancelled, "the step did not end in time after the request to stop");
    if (!status.ok())
      return interrupt(status);

    // The chief needs to know which round a step is in that does not end.
    if (uint64_t pause = board.orders().pause(); pause != 0 && isStepping && step == currentStep &&
                                                 std::exchange(answeredPause, pause) != pause) {
      std::ignore = roster.editCard([&](proto::Card &card) {
        if (card.phase() == proto::Card::TRAINING) {
          card.set_pause(pause);
          // The worker may have announced a later one meanwhile.
          card.set_step(std::max(step, card.step()));
        }
      });
    }
  }
}

void Attempt::runInBackground(const TrainingProgram::Background &work,
                              const std::stop_token &stop) {
  RunOptions options = job.client.patience();
  options.stop = stop;
  options.timeoutSeconds = 0;
  options.steps = UINT64_MAX;
  Status status = work.repeated(options);
  options.steps = 1;
  if (status.code() == StatusCode::OutOfRange)
    status = work.after ? work.after(options) : Status();
  if (!status.ok() && status.code() != StatusCode::Cancelled)
    interrupt(status);
}

void Attempt::interrupt(const Status &reason) {
  if (std::scoped_lock lock(mutex); interruptedBy.ok())
    interruptedBy = reason;
  interrupter.request_stop();
}

Status Attempt::interruption() {
  std::scoped_lock lock(mutex);
  return interruptedBy;
}

} // namespace dtf
