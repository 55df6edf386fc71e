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

std::string Peers::describeAwaited(const std::string &task) {
  std::scoped_lock lock(mutex);
  auto known = links.find(task);
  return describe(task) + (known == links.end() ? "" : " (" + known->second->lastError() + ")");
}

Status Peers::unreachable(const std::string &task, double seconds) {
  return Status(StatusCode::Unavailable, describeAwaited(task), " did not answer within ", seconds,
                " s; start it, or raise --peer-timeout");
}

Result<LinkPointer> Peers::linkTo(const std::string &task) {
  std::scoped_lock lock(mutex);
  auto known = links.find(task);
  if (known == links.end() || !known->second->greeting())
    lastAwaited = Clock::now();
  if (known != links.end())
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

std::optional<std::string> Peers::dialledOver(const LinkPointer &link) {
  std::scoped_lock lock(mutex);
  for (const auto &[task, known] : links)
    if (known == link)
      return task;
  return std::nullopt;
}

void Peers::adopt(const LinkPointer &link, const std::string &task) {
  std::scoped_lock lock(mutex);
  links.try_emplace(task, link);
}

void Peers::dropAwaited() {
  constexpr double graceSeconds = 1;
  std::scoped_lock lock(mutex);
  std::erase_if(links, [&](const auto &entry) {
    bool isDropped = !entry.second->greeting() && secondsSince(lastAwaited) > graceSeconds;
    if (isDropped)
      entry.second->close(Status(StatusCode::Cancelled, "nothing needs it any more"));
    return isDropped;
  });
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

void Peers::credit(const std::string &task, uint64_t step, uint64_t channel, uint64_t bytes) {
  proto::Message message;
  message.mutable_credit()->set_step(step);
  message.mutable_credit()->set_channel(channel);
  message.mutable_credit()->set_bytes(bytes);
  if (Result<LinkPointer> link = linkTo(task); link.ok())
    (*link)->send(std::move(message));
}

} // namespace dtf
