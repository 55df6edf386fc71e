#include "Roster.h"

namespace dtf {

Status Roster::editRegistration(absl::FunctionRef<void(proto::Registration &)> edit) {
  std::scoped_lock lock(posting);
  edit(registration);
  proto::Question question;
  question.mutable_post()->set_worker(job.self);
  *question.mutable_post()->mutable_registration() = registration;
  return post(question);
}

Status Roster::editOrders(absl::FunctionRef<void(proto::Orders &)> edit) {
  std::scoped_lock lock(posting);
  proto::Question question;
  edit(*question.mutable_post()->mutable_orders() = registry().orders());
  return post(question);
}

void Roster::signOff(absl::FunctionRef<void(proto::Registration &)> edit,
                     const std::optional<proto::Orders> &orders) {
  std::scoped_lock lock(posting);
  edit(registration);
  proto::Question question;
  question.mutable_post()->set_worker(job.self);
  *question.mutable_post()->mutable_registration() = registration;
  if (orders)
    *question.mutable_post()->mutable_orders() = *orders;
  // A task may end as soon as the registry has this, so the task with the registry hears last.
  for (size_t i = job.hosts.size(); i-- > 0 && watcher.joinable() && lost().ok();)
    std::ignore = job.client.hasty().ask(job.hosts[i], question);
}

Status Roster::post(const proto::Question &question) {
  // A task that comes back has a new registry, which must not hear of this attempt.
  DTF_TRY(lost());
  bool isFirst = !watcher.joinable();
  DTF_TRY(accept(job.client.ask(job.keepers.front(), question, {},
                                isFirst ? job.options.stop : std::stop_token())));
  if (isFirst)
    watcher = std::jthread([this](const std::stop_token &stop) { watch(stop); });
  return {};
}

Status Roster::accept(const Result<Answer> &answer) {
  std::scoped_lock lock(mutex);
  if (!answer.ok() && failure.ok())
    failure = answer.status();
  // Answers to posts and to the watch overtake each other.
  if (answer.ok() && (!latest || static_cast<int64_t>(answer->fields.registry().version() -
                                                      latest->version()) > 0))
    latest = answer->fields.registry();
  changed.notify_all();
  return failure;
}

void Roster::watch(const std::stop_token &stop) {
  proto::Question question;
  question.mutable_watch()->set_version(registry().version());
  while (true) {
    Result<Answer> answer = job.client.ask(job.keepers.front(), question, {}, stop);
    // Versions count up from a number that each start of the task draws anew.
    constexpr uint64_t maxLeap = uint64_t{1} << 32;
    if (answer.ok() && answer->fields.registry().version() - question.watch().version() > maxLeap)
      answer = Status(StatusCode::Unavailable, "task ", job.keepers.front(), " has restarted");
    if (!accept(answer).ok())
      return;
    question.mutable_watch()->set_version(answer->fields.registry().version());
  }
}

proto::Registry Roster::registry() const {
  std::scoped_lock lock(mutex);
  return latest.value_or(proto::Registry());
}

Status Roster::lost() const {
  std::scoped_lock lock(mutex);
  return failure;
}

bool Roster::holds(absl::FunctionRef<bool(const proto::Registry &)> test) const {
  std::scoped_lock lock(mutex);
  return latest && test(*latest);
}

bool Roster::waitUntil(absl::FunctionRef<bool(const proto::Registry &)> test, double seconds,
                       const std::stop_token &stop) const {
  std::unique_lock lock(mutex);
  return changed.wait_for(lock, stop, durationOf(seconds), [&] {
    return !failure.ok() || (latest && test(*latest));
  }) && failure.ok();
}

void Roster::nudge() const {
  std::scoped_lock lock(mutex);
  changed.notify_all();
}

} // namespace dtf
