#include "dtf/Training/Supervisor.h"

#include "Attempt.h"
#include "Joining.h"

#include "dtf/Support/Files.h"

namespace dtf {

static Status checkJob(const Job &job) {
  if (std::ranges::count(job.workers, job.self) == 0)
    return invalidArgument("task ", job.self, " is not one of the workers, which are ",
                           strJoin(job.workers, ", ", 8));
  if (job.program.entry->quorum() > job.workers.size())
    return invalidArgument("each step waits for ", job.program.entry->quorum(),
                           " replicas, but the workers are only ", strJoin(job.workers, ", ", 8));
  for (const proto::State &round : job.rounds)
    if (job.workers.size() > 1 && round.task() == job.self &&
        (!job.isChief() || job.keepers.front() != job.self))
      return invalidArgument("synchronous workers need their variables on tasks that they share, "
                             "but this one has them on its own; "
                             "place them on the ps, as --replica-setter=round-robin does");
  return createFolder(job.options.logdir);
}

void reportFailure(const StateClient &client, const Status &failure) {
  proto::Question look, report;
  look.mutable_post();
  report.mutable_post()->set_worker(client.caller().key());
  report.mutable_post()->mutable_registration()->set_phase(proto::Registration::GONE);
  report.mutable_post()->mutable_registration()->set_failure(failure.message());
  for (const std::string &task : keepersOf(client.cluster())) {
    Result<Answer> answer = client.hasty().ask(task, look);
    if (!answer.ok())
      return;
    // Another client may be this worker, and be well.
    if (!isPresent(registrationOf(answer->fields.registry(), client.caller().key())))
      std::ignore = client.hasty().ask(task, report);
  }
}

/// Whether a worker has come so late that the job's other tasks have ended.
static bool isJobGone(const Job &job) {
  proto::Question look;
  look.mutable_post();
  return !job.isChief() && isGoalSaved(job) &&
         !job.client.hasty(kNoticeSeconds).ask(job.keepers.front(), look).ok();
}

static Result<std::optional<Archive>> openArchive(const Job &job) {
  DTF_TRY(checkJob(job));
  if (!job.isChief() || job.options.logdir.empty())
    return std::optional<Archive>();
  DTF_ASSIGN(Archive archive, Archive::open(job));
  return std::optional(std::move(archive));
}

Result<std::optional<Values>> supervise(const StateClient &client, const TrainingProgram &program,
                                        const SupervisorOptions &options) {
  Job job(client, program, options);
  Result<std::optional<Archive>> archive = openArchive(job);
  if (!archive.ok()) {
    reportFailure(client, archive.status());
    return archive.status();
  }
  Progress progress;
  if (isJobGone(job))
    return progress.fetches;
  std::optional<Clock::time_point> troubleSince;
  while (true) {
    uint64_t stepsBefore = progress.stepsTaken;
    Attempt attempt(job, *archive ? &**archive : nullptr, progress);
    Status status = attempt.run();
    if (status.ok())
      return progress.fetches;
    if (!troubleSince || progress.stepsTaken > stepsBefore)
      troubleSince = Clock::now();
    if (!attempt.isRecoverable() || secondsSince(*troubleSince) > job.peerTimeout()) {
      bool hasMissedEnd = status.code() == StatusCode::Unavailable && !job.isChief();
      return hasMissedEnd && isGoalSaved(job) ? Result(progress.fetches) : status;
    }
    job.notify(status.message() + "; joining the job again");
    // Whatever fails at once must not be tried at full speed.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

} // namespace dtf
