#include "Peers.h"

namespace dtf {

const TaskSpec *Peers::find(const std::string &task) const {
  Result<TaskId> id = TaskId::parse(task);
  return id.ok() ? cluster.find(*id) : nullptr;
}

std::string Peers::describe(const std::string &task) const {
  const TaskSpec *spec = find(task);
  return spec ? strCat("task ", spec->id.name(), " at ", spec->address) : "task " + task;
}

Status Peers::unreachable(const std::string &task, double seconds) const {
  return Status(StatusCode::Unavailable, describe(task), " did not answer within ", seconds,
                " s; start it, or raise --peer-timeout");
}

Result<LinkPointer> Peers::linkTo(const std::string &task) {
  std::scoped_lock lock(mutex);
  if (auto known = links.find(task); known != links.end())
    return known->second;
  const TaskSpec *spec = find(task);
  if (!spec || !network || spec->address.empty())
    return Status(StatusCode::NotFound, "the program needs task ", task,
                  ", which is not in the cluster; pass the --cluster that it was compiled for");
  LinkPointer link = network->connect(spec->address);
  if (!link)
    return Status(StatusCode::Cancelled, "this process is stopping");
  return links[task] = link;
}

Status Peers::greet(const LinkPointer &link, const proto::Hello &hello) {
  std::scoped_lock lock(mutex);
  for (const auto &[task, known] : links)
    if (known == link && task != hello.task())
      return Status(StatusCode::FailedPrecondition, "task ", hello.task(),
                    " answers there; give every task the same cluster file");
  if (!hello.task().empty())
    links.try_emplace(hello.task(), link);
  return {};
}

std::optional<std::string> Peers::forget(const LinkPointer &link) {
  std::scoped_lock lock(mutex);
  for (const auto &[task, known] : links)
    if (known == link)
      return std::move(links.extract(task).key());
  if (const proto::Hello *hello = link->greeting(); hello && !hello->task().empty())
    return hello->task();
  return std::nullopt;
}

bool Peers::isAwaited(const std::string &task) {
  std::scoped_lock lock(mutex);
  auto known = links.find(task);
  return known != links.end() && !known->second->greeting();
}

Status Peers::send(const std::string &task, uint64_t step, uint64_t channel, Tensor value) {
  DTF_ASSIGN(LinkPointer link, linkTo(task));
  proto::Message message;
  message.mutable_data()->set_step(step);
  message.mutable_data()->set_channel(channel);
  link->send(std::move(message), std::span(&value, value.type() == ElementType::None ? 0 : 1));
  return {};
}

} // namespace dtf
