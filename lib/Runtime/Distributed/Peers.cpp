#include "Peers.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

std::string Peers::addressOf(const std::string &task) const {
  if (task.starts_with(kAtAddress))
    return task.substr(kAtAddress.size());
  Result<TaskId> id = TaskId::parse(task);
  if (const TaskSpec *spec = id.ok() ? cluster.find(*id) : nullptr)
    return spec->address;
  std::scoped_lock lock(learning);
  auto learned = learnedAddresses.find(task);
  return learned == learnedAddresses.end() ? "" : learned->second;
}

std::string Peers::describe(const std::string &task) const {
  std::string address = addressOf(task);
  if (task.starts_with(kAtAddress))
    return "the task at " + address;
  Result<TaskId> id = TaskId::parse(task);
  return strCat("task ", id.ok() ? id->name() : task, address.empty() ? "" : " at ", address);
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
  std::string address = addressOf(task);
  if (!network || address.empty())
    return Status(StatusCode::NotFound, "the program needs task ", task,
                  ", which is not in the cluster; pass the --cluster that it was compiled for");
  LinkPointer link =
      task.starts_with(kAtAddress) ? network->connectAsGuest(address) : network->connect(address);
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

void Peers::adopt(const LinkPointer &link, const proto::Hello &hello) {
  // A guest's name means nothing here, and nor does that of a guest's host.
  if (hello.task().starts_with(kGuestPrefix) ||
      dialledOver(link).value_or("").starts_with(kAtAddress))
    return;
  if (hello.cluster() != clusterText) {
    Result<Cluster> theirs = Cluster::parse(hello.cluster());
    std::scoped_lock lock(learning);
    for (const TaskSpec &task : theirs.ok() ? theirs->tasks() : std::vector<TaskSpec>())
      learnedAddresses[task.id.key()] = task.address;
  }
  std::scoped_lock lock(mutex);
  links.try_emplace(hello.task(), link);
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
