#include "Attempt.h"

#include "Joining.h"
#include "Quorum.h"
#include "WorkerRecord.h"

namespace dtf {

static constexpr double kMonitorSeconds = 0.1;

Status Attempt::run() {
  Result<bool> hasWork = join();
  if (!hasWork.ok())
    return noteRecoverable(hasWork.status()) ? hasWork.status() : signOff(hasWork.status());
  return *hasWork ? leave(train()) : signOff({});
}

Result<bool> Attempt::join() {
  // A task that sees none of its job's workers for long ends.
  proto::Question presence;
  presence.mutable_post()->set_worker(job.self);
  presence.mutable_post()->mutable_registration();
  if (job.isChief())
    DTF_TRY(roster.editRegistration([](proto::Registration &) {}));
  for (const std::string &task : std::span(job.keepers).subspan(1))
    DTF_TRY(job.client.ask(task, presence, {}, job.options.stop).status());

  if (job.isChief()) {
    DTF_ASSIGN(prepared, prepareAsChief(job, roster, archive, progress.isFirstAttempt));
  } else {
    DTF_ASSIGN(proto::Orders orders, awaitChief(job, roster, progress));
    prepared = {orders.generation(), orders.run()};
    if (hasEndedAtGoal(job, orders)) {
      progress.run = orders.run();
      return false;
    }
  }
  progress.run = prepared.run;
  // After a mere loss of contact, what this worker has is newer than its record.
  if (prepared.generation != progress.generation) {
    DTF_ASSIGN(progress.nextStep, prepareWorker(job));
  }
  if (prepared.afterLocalInit)
    DTF_TRY(std::exchange(prepared.afterLocalInit, nullptr)());
  DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
  progress.nextStep = round.value_or(progress.nextStep);
  progress.generation = prepared.generation;
  progress.isFirstAttempt = false;
  if (job.options.steps && !progress.endStep)
    progress.endStep = progress.nextStep + *job.options.steps;

  DTF_TRY(roster.editRegistration([&](proto::Registration &registration) {
    registration.set_phase(proto::Registration::TRAINING);
    registration.set_generation(progress.generation);
    registration.set_run(progress.run);
    registration.set_step(progress.nextStep);
  }));
  proto::Orders orders = roster.registry().orders();
  checkpointSteps = orders.checkpoint_steps();
  progress.hasCheckpoints |= keepsCheckpoints(orders);
  // The job may have ended since this worker was let in.
  DTF_TRY(checkOrders(roster.registry()));
  return true;
}

Status Attempt::train() {
  stepper.emplace(job, roster, interrupter);
  if (archive)
    checkpointer.emplace(job, roster, *archive, prepared, interrupter);
  if (prepared.needsCheckpoint)
    checkpointer->requestNow();
  std::jthread monitoring([this](const std::stop_token &stop) { monitor(stop); });
  std::vector<std::jthread> background;
  background.reserve(job.program.background.size());
  for (const TrainingProgram::Background &work : job.program.background)
    background.emplace_back(
        [this, &work](const std::stop_token &stop) { runInBackground(work, stop); });

  Status status = stepUntilDone();
  if (Status reason = interrupter.reason(); !reason.ok() && !status.ok())
    status = reason;
  if (status.code() == StatusCode::Cancelled && stepper->wasNeedless())
    return {};
  if (status.code() != StatusCode::OutOfRange)
    return status;
  // A backup worker finds out in its step that the others have reached the end.
  DTF_ASSIGN(bool isDone, isAtGoal());
  if (lacksQuorum)
    return isDone || !job.options.stopAtStep
               ? Status()
               : Status(StatusCode::FailedPrecondition, status.message());
  // A closed queue is how an input says that it has ended.
  hasInputEnded = true;
  job.notify(strCat("the input has ended at step ", position(), ": ", status.message()));
  return {};
}

Status Attempt::stepUntilDone() {
  for (bool isFirst = true;; isFirst = false) {
    DTF_ASSIGN(bool isDone, isAtGoal());
    if (isDone)
      return {};
    DTF_TRY(stepper->obeyPause(progress.nextStep));
    if (isFirst && !job.options.logdir.empty()) {
      DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
      summaries.open(position());
    }
    DTF_TRY(step());
    if (checkpointSteps > 0 && progress.nextStep % checkpointSteps == 0)
      meetCheckpoint();
  }
}

void Attempt::meetCheckpoint() {
  // In lock-step, a worker that went ahead would move the cut to the next step. A chief that has
  // come back at this step orders no pause for it.
  auto mayGoOn = [&](const proto::Registry &registry) {
    proto::Registration chief = registrationOf(registry, job.chief);
    return registry.orders().pause() != 0 || !isActive(chief) || chief.step() >= progress.nextStep;
  };
  if (checkpointer)
    checkpointer->requestNow();
  else if (job.isStrict())
    roster.waitUntil(mayGoOn, HUGE_VAL, interrupter.token());
}

Result<bool> Attempt::isAtGoal() {
  if (progress.endStep && progress.nextStep >= *progress.endStep)
    return true;
  if (!job.options.stopAtStep)
    return false;
  DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
  return position() >= *job.options.stopAtStep;
}

Status Attempt::step() {
  struct Collected {
    std::mutex mutex;
    std::string merged;
  };
  std::shared_ptr<Collected> collected;
  RunOptions options = job.client.patience();
  options.firstStep = progress.nextStep;
  options.replica = std::ranges::find(job.workers, job.self) - job.workers.begin();
  if (summaries.isDue(progress.nextStep)) {
    DTF_ASSIGN(globalStep, job.readCount(job.globalStep));
    collected = std::make_shared<Collected>();
    options.wantsSummaries = true;
    options.onNotes = [collected](const proto::Notes &notes) {
      std::scoped_lock lock(collected->mutex);
      collected->merged += notes.summaries();
    };
  }

  DTF_ASSIGN(progress.fetches, stepper->step(std::move(options)));
  if (collected)
    summaries.add(position(), collected->merged);
  ++progress.stepsTaken;
  ++progress.nextStep;
  // A backup worker that was too late skips to the round that the others are in.
  if (job.isSynchronous() && !job.isStrict()) {
    DTF_ASSIGN(std::optional<int64_t> round, job.readCount(job.rounds));
    progress.nextStep = std::max<uint64_t>(progress.nextStep, round.value_or(0));
  }

  if (const auto &report = job.options.onStep; report && job.options.stopAtStep)
    report(globalStep ? *globalStep + 1 : static_cast<int64_t>(progress.nextStep),
           job.options.stopAtStep, *progress.fetches);
  else if (report)
    report(static_cast<int64_t>(progress.nextStep), progress.endStep, *progress.fetches);
  return {};
}

Status Attempt::checkOrders(const proto::Registry &registry) const {
  const proto::Orders &orders = registry.orders();
  if (orders.generation() != progress.generation)
    return Status(StatusCode::Aborted, "the job's state is being replaced");
  for (const auto &[worker, registration] : registry.registrations())
    if (registration.phase() == proto::Registration::WAITING &&
        registration.generation() == progress.generation)
      return Status(StatusCode::Aborted, worker, " has found that a ps task has restarted");
  if (isClosed(job, orders) && !orders.failure().empty())
    return Status(StatusCode::FailedPrecondition, "the chief has failed: ", orders.failure());
  if (isClosed(job, orders))
    return Status(StatusCode::Aborted, "the chief has left");
  // A worker that was cut off may have missed the end of its run.
  if (orders.run() != progress.run && keepsCheckpoints(orders))
    return Status(StatusCode::Aborted, "the job has begun anew");
  return {};
}

bool Attempt::haveOthersReachedGoal(const proto::Registry &registry) const {
  if (job.isSynchronous() || !job.options.stopAtStep ||
      registrationOf(registry, job.chief).phase() != proto::Registration::CLOSING)
    return false;
  Result<std::optional<int64_t>> count = job.readCount(job.globalStep);
  return count.ok() && *count >= job.options.stopAtStep;
}

void Attempt::monitor(const std::stop_token &stop) {
  QuorumWatch quorum(job);
  Clock::time_point chiefSeenAt = Clock::now();
  proto::Registry registry;
  for (std::pair<uint64_t, bool> answered; !stop.stop_requested();) {
    roster.waitUntil(
        [&](const proto::Registry &latest) { return latest.version() != registry.version(); },
        kMonitorSeconds, stop);
    registry = roster.registry();
    Status status = roster.lost().ok() ? checkOrders(registry) : roster.lost();
    if (isPresent(registrationOf(registry, job.chief)))
      chiefSeenAt = Clock::now();
    if (status.ok() && progress.hasCheckpoints && secondsSince(chiefSeenAt) > job.peerTimeout())
      status = Status(StatusCode::DeadlineExceeded, "the chief, ", job.chief, ", stayed away for ",
                      job.peerTimeout(), " s, so nobody saves the steps; start it, or raise ",
                      "--peer-timeout");
    // A worker that has finished the step meanwhile is not stuck in it.
    std::optional<uint64_t> step = stepper->current();
    if (Status verdict = job.isSynchronous() ? quorum.check(registry, step.value_or(0)) : Status();
        status.ok() && !verdict.ok() && step && step == stepper->current()) {
      status = verdict;
      lacksQuorum = true;
    }
    if (!status.ok())
      return interrupter.interrupt(status);
    if (step && haveOthersReachedGoal(registry))
      stepper->noteNeedless();

    // The chief needs to know which round a step is in that does not end, and who is to stop.
    std::pair news(registry.orders().pause(), job.isStopping());
    if (step && news != std::pair<uint64_t, bool>() && std::exchange(answered, news) != news) {
      std::ignore = roster.editRegistration([&](proto::Registration &registration) {
        // The worker may have announced a later step meanwhile.
        if (registration.phase() == proto::Registration::TRAINING)
          stepper->describe(registration, registration.phase(),
                            std::max(*step, registration.step()), registry);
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
    interrupter.interrupt(status);
}

} // namespace dtf
