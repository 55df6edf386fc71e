#include "dtf/Training/Supervisor.h"

#include "Attempt.h"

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

/// Whether joining the job again may mend the failure.
static bool isRecoverable(const Job &job, const Progress &progress, const Status &failure) {
  if (progress.isFirstAttempt || job.options.stop.stop_requested())
    return false;
  if (failure.code() == StatusCode::Aborted || failure.code() == StatusCode::Unavailable)
    return progress.hasCheckpoints;
  // A ps that has come back between two steps has no variables.
  if (failure.code() != StatusCode::FailedPrecondition || !progress.hasCheckpoints)
    return false;
  Result<uint64_t> generation = job.commonGeneration(job.options.stop);
  return !generation.ok() || *generation != progress.generation;
}

Result<std::optional<Values>> supervise(const StateClient &client, const TrainingProgram &program,
                                        const SupervisorOptions &options) {
  Job job(client, program, options);
  DTF_TRY(checkJob(job));
  Progress progress;
  std::optional<Clock::time_point> troubleSince;
  while (true) {
    uint64_t stepsBefore = progress.stepsTaken;
    Status status = Attempt(job, progress).run();
    // The other tasks may have been told to stop too, and only the chief has anything left to do
    // then.
    bool isMereEnd = status.code() == StatusCode::Cancelled ||
                     (status.code() == StatusCode::Unavailable && !job.isChief());
    if (status.ok() || (isMereEnd && options.stop.stop_requested()))
      return progress.fetches;
    if (!troubleSince || progress.stepsTaken > stepsBefore)
      troubleSince = Clock::now();
    if (secondsSince(*troubleSince) > client.patience().peerTimeoutSeconds ||
        !isRecoverable(job, progress, status))
      return status;
    job.notify(status.message() + "; joining the job again");
    // Whatever fails at once must not be tried at full speed.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

} // namespace dtf
