#include "Admission.h"

namespace dtf {

/// A task that lives answers a ping in far less.
static constexpr double kChallengeSeconds = 2;

Status Admission::checkCluster(const proto::Hello &hello) const {
  if (hello.cluster() == clusterText)
    return {};
  DTF_ASSIGN(Cluster theirs, Cluster::parse(hello.cluster()));
  auto describe = [](const TaskSpec *task) {
    return task ? "is at " + task->address : "is missing";
  };
  for (const Cluster *either : {&cluster, static_cast<const Cluster *>(&theirs)}) {
    for (const TaskSpec &task : either->tasks()) {
      std::string ours = describe(cluster.find(task.id));
      std::string other = describe(theirs.find(task.id));
      if (ours != other)
        return Status(StatusCode::FailedPrecondition, "the cluster files differ: for ", self.key(),
                      ", task ", task.id.key(), " ", ours, ", but for ", hello.task(), " it ",
                      other, "; give every task the same cluster file");
    }
  }
  return {};
}

Result<bool> Admission::consider(const LinkPointer &link, const proto::Hello &hello,
                                 const std::optional<std::string> &dialled) {
  if (dialled && *dialled != hello.task())
    return Status(StatusCode::FailedPrecondition, "task ", hello.task(),
                  " answers there; give every task the same cluster file");
  if (hello.task().empty())
    return true;
  DTF_TRY(checkCluster(hello));
  Status duplicate(StatusCode::FailedPrecondition, "another process is task ", hello.task(),
                   " already; give each its own --task_index");
  if (hello.task() == self.key())
    return duplicate;

  // Another incarnation is a restart if the first has died unnoticed, and a duplicate if not.
  auto rival = std::ranges::find_if(admitted, [&](const LinkPointer &known) {
    const proto::Hello *other = known->greeting();
    return other && other->task() == hello.task() && other->incarnation() != hello.incarnation();
  });
  if (rival == admitted.end() || dialled) {
    admitted.insert(link);
    return true;
  }
  auto [challenge, isNew] = challenges.try_emplace(link, Clock::now());
  if (isNew)
    (*rival)->ping();
  else if ((*rival)->hasEchoed())
    return duplicate;
  else if (secondsSince(challenge->second) > kChallengeSeconds)
    (*rival)->close(Status(StatusCode::Unavailable, "it has restarted"));
  return false;
}

void Admission::forget(const LinkPointer &link) {
  admitted.erase(link);
  challenges.erase(link);
}

} // namespace dtf
