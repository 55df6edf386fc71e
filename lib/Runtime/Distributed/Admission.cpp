#include "Admission.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

/// A task that lives answers a ping in far less.
static constexpr double kChallengeSeconds = 2;

Status Admission::checkCluster(const proto::Hello &hello) const {
  if (hello.cluster() == clusterText)
    return {};
  DTF_ASSIGN(Cluster theirs, Cluster::parse(hello.cluster()));
  // Either may list only some of the tasks, but they must agree on those that both have.
  for (const TaskSpec &other : theirs.tasks())
    if (const TaskSpec *own = cluster.find(other.id); own && own->address != other.address)
      return Status(StatusCode::FailedPrecondition, "the cluster files differ: for ", self.key(),
                    ", task ", own->id.key(), " is at ", own->address, ", but for ", hello.task(),
                    " it is at ", other.address,
                    "; give every task the same cluster file, or a part of it");
  return {};
}

Result<bool> Admission::consider(const LinkPointer &link, const proto::Hello &hello,
                                 const std::optional<std::string> &dialled) {
  if (hello.task().starts_with(kGuestPrefix) || (dialled && dialled->starts_with(kAtAddress)))
    return true;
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
