#include "Stepper.h"

#include "WorkerRecord.h"

namespace dtf {

static constexpr double kLookSeconds = 0.05;
/// Most steps end within this, which is cheaper than holding them.
static constexpr double kHoldAfterSeconds = 0.2;
/// A worker that is to stop, and has no checkpoint to wait for, gives up a blocked step after this.
static constexpr double kGraceSeconds = 3;
/// The user hears what a step waits for after this.
static constexpr double kLongWaitSeconds = 10;

Stepper::Stepper(const Job &job, Roster &roster, Interrupter &interrupter)
    : job(job), roster(roster), interrupter(interrupter),
      watcher([this](const std::stop_token &stop) { watch(stop); }) {}

Result<Values> Stepper::step(RunOptions options) {
  options.stop = interrupter.token();
  number = options.firstStep.value_or(0);
  journal = options.journal = uniqueNumber();
  Result<Values> fetches = job.program.step(options);
  std::scoped_lock lock(holding);
  journal = 0;
  // The last checkpoint was taken without this step.
  if (std::exchange(isHeld, false))
    fetches = interrupter.reason();
  if (fetches.ok())
    hasStepped = true;
  else
    isTorn = fetches.status().code() == StatusCode::Unavailable || !undo(options.journal);
  return fetches;
}

std::optional<uint64_t> Stepper::current() const {
  return journal != 0 ? std::optional(number.load()) : std::nullopt;
}

Result<Stepper::Verdict> Stepper::consult(uint64_t id, Ask::Action action) const {
  proto::Question question;
  question.mutable_journal()->set_id(id);
  question.mutable_journal()->set_action(action);
  Verdict verdict;
  Status failure;
  // A task that is away must not leave the others held.
  for (const proto::TaskProgram &task : job.program.entry->tasks()) {
    Result<Answer> answer = job.client.hasty().ask(task.task(), question);
    if (!answer.ok()) {
      failure = answer.status();
      continue;
    }
    verdict.canUndo &= answer->fields.can_undo();
    verdict.isRunning |= answer->fields.is_running();
    for (const proto::WaitReport &wait : answer->fields.waits())
      verdict.blockedAt = wait.waits_for();
  }
  DTF_TRY(failure);
  return verdict;
}

bool Stepper::undo(uint64_t id) const {
  // The failure has been reported, but other tasks may still be in a kernel.
  Result<Verdict> verdict = consult(id, Ask::HOLD);
  for (Clock::time_point start = Clock::now(); verdict.ok() && verdict->canUndo &&
                                               verdict->isRunning &&
                                               secondsSince(start) < job.peerTimeout();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    verdict = consult(id, Ask::LOOK);
  }
  bool canUndo = verdict.ok() && verdict->canUndo && !verdict->isRunning;
  verdict = consult(id, canUndo ? Ask::UNDO : Ask::RELEASE);
  return canUndo && verdict.ok() && verdict->canUndo;
}

bool Stepper::mayLeave(const proto::Registry &registry) const {
  // The chief may be reading the state without this worker's step.
  if (isNeedless && registry.orders().pause() == 0)
    return true;
  return job.isStopping() && !awaitsDismissal(registry, job.chief, stopRequest);
}

bool Stepper::isHaltWanted(const proto::Registry &registry) const {
  return job.isStopping() || isNeedless ||
         (registry.orders().pause() != 0 && isPresent(registrationOf(registry, job.chief)));
}

void Stepper::describe(proto::Registration &registration, proto::Registration::Phase phase,
                       uint64_t step, const proto::Registry &registry) const {
  registration.set_phase(phase);
  registration.set_step(step);
  registration.set_pause(registry.orders().pause());
  registration.set_limit(limitOf(registry, job.self));
  registration.set_stop_request(job.isStopping() ? stopRequest : 0);
  registration.set_has_stepped(hasStepped);
  registration.clear_blocked_at();
}

Status Stepper::obeyPause(uint64_t nextStep) {
  proto::Registry seen;
  auto mustWait = [&](const proto::Registry &registry) {
    return isHaltWanted(registry) && !mayLeave(registry) && nextStep >= limitOf(registry, job.self);
  };
  auto announce = [&](proto::Registration::Phase phase) {
    seen = roster.registry();
    return roster.editRegistration(
        [&](proto::Registration &registration) { describe(registration, phase, nextStep, seen); });
  };
  // Each post is answered with the registry, so a pause that begins meanwhile is not missed.
  for (bool isPaused = false;;) {
    DTF_TRY(interrupter.reason());
    if (job.isStopping() && roster.holds(std::bind_front(&Stepper::mayLeave, this)))
      return Status(StatusCode::Cancelled, "stopped");
    if (!roster.holds(mustWait)) {
      if (!std::exchange(isPaused, false))
        return {};
      DTF_TRY(announce(proto::Registration::TRAINING));
      continue;
    }
    if (!std::exchange(isPaused, true))
      DTF_TRY(recordWorker(job, job.client, nextStep, /*withOwnState=*/true));
    bool wasStopping = job.isStopping();
    DTF_TRY(announce(proto::Registration::PAUSED));
    std::stop_callback onStop(job.options.stop, [&] { roster.nudge(); });
    roster.waitUntil(
        [&](const proto::Registry &registry) {
          return !mustWait(registry) || registry.orders().pause() != seen.orders().pause() ||
                 job.isStopping() != wasStopping;
        },
        HUGE_VAL, interrupter.token());
    DTF_TRY(roster.lost());
  }
}

void Stepper::watch(const std::stop_token &stop) {
  uint64_t watched = 0;
  Clock::time_point begun, unwantedAt, movedAt;
  bool hasToldOfWait = false, hasToldOfStop = false;
  while (!stop.stop_requested() && interrupter.reason().ok() && roster.lost().ok()) {
    roster.waitUntil([](const proto::Registry &) { return false; }, kLookSeconds, stop);
    uint64_t id = journal;
    if (id != std::exchange(watched, id) || id == 0)
      begun = unwantedAt = movedAt = Clock::now();
    if (!roster.holds(std::bind_front(&Stepper::isHaltWanted, this)))
      unwantedAt = movedAt = Clock::now();

    std::scoped_lock lock(holding);
    if (journal != id || id == 0)
      continue;
    if (secondsSince(begun) > kLongWaitSeconds && !std::exchange(hasToldOfWait, true))
      tellOfWait(id);
    if (secondsSince(unwantedAt) < kHoldAfterSeconds)
      continue;
    std::string blockedAt = hold(id);
    unwantedAt = Clock::now();
    if (blockedAt.empty())
      movedAt = Clock::now();
    if (job.isStopping() && !isHeld && secondsSince(begun) > kNoticeSeconds &&
        !std::exchange(hasToldOfStop, true))
      job.notify(strCat("step ", number, " has changed the state, so it has to end first"));
    if (mayLeave(roster.registry()) && secondsSince(movedAt) > kGraceSeconds)
      interrupter.interrupt(Status(StatusCode::Cancelled, "stopped"));
  }
}

std::string Stepper::hold(uint64_t id) {
  const proto::Registry seen = roster.registry();
  bool wasStopping = job.isStopping();
  Result<Verdict> verdict = consult(id, Ask::HOLD);
  auto announce = [&](proto::Registration::Phase phase, const std::string &blockedAt) {
    return roster.editRegistration([&](proto::Registration &registration) {
      describe(registration, phase, number, seen);
      registration.set_blocked_at(blockedAt);
    });
  };
  isHeld = verdict.ok() && verdict->canUndo &&
           recordWorker(job, job.client, number, keepsCheckpoints(seen.orders())).ok() &&
           announce(proto::Registration::HELD, "").ok();
  std::string blockedAt = verdict.ok() && !isHeld ? verdict->blockedAt : "";
  if (isHeld) {
    auto isOver = [&](const proto::Registry &registry) {
      return mayLeave(registry) || !isHaltWanted(registry) || job.isStopping() != wasStopping ||
             registry.orders().pause() != seen.orders().pause() ||
             limitOf(registry, job.self) != limitOf(seen, job.self);
    };
    std::stop_callback onStop(job.options.stop, [&] { roster.nudge(); });
    // The chief may be reading, so a request to stop must not let the step go on.
    while (roster.waitUntil(isOver, HUGE_VAL, interrupter.token()) &&
           job.isStopping() != std::exchange(wasStopping, job.isStopping()))
      std::ignore = announce(proto::Registration::HELD, "");
    if (mayLeave(roster.registry()))
      interrupter.interrupt(Status(StatusCode::Cancelled, "stopped"));
    if (!interrupter.reason().ok())
      return "";
  }
  isHeld = false;
  std::ignore = announce(proto::Registration::TRAINING, blockedAt);
  std::ignore = consult(id, Ask::RELEASE);
  return blockedAt;
}

void Stepper::tellOfWait(uint64_t id) const {
  // A wait for the other replicas has its own notice.
  if (Result<Verdict> verdict = consult(id, Ask::LOOK);
      verdict.ok() && !verdict->blockedAt.empty() && !verdict->blockedAt.starts_with("'dtf/"))
    job.notify(strCat("step ", number, " is waiting for ", verdict->blockedAt));
}

} // namespace dtf
