#include "Registry.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

// No watcher of an earlier incarnation of the task can know this version.
Registry::Registry() { registry.set_version(uniqueNumber()); }

void Registry::publish(std::unique_lock<std::mutex> lock) {
  registry.set_version(registry.version() + 1);
  proto::Registry news = registry;
  std::map<uint64_t, Watcher> told = std::exchange(watchers, {});
  lock.unlock();
  for (const auto &[client, watcher] : told)
    watcher(news);
}

proto::Registry Registry::post(uint64_t client, const proto::Question::Post &post) {
  std::unique_lock lock(mutex);
  if (post.has_registration()) {
    (*registry.mutable_registrations())[post.worker()] = post.registration();
    owners[post.worker()] = client;
  }
  if (post.has_orders())
    *registry.mutable_orders() = post.orders();
  if (post.has_registration() || post.has_orders())
    publish(std::move(lock));
  else
    lock.unlock();
  return contents();
}

void Registry::watch(uint64_t client, uint64_t version, Watcher watcher) {
  if (std::scoped_lock lock(mutex); version == registry.version()) {
    watchers[client] = std::move(watcher);
    return;
  }
  watcher(contents());
}

void Registry::forget(uint64_t client) {
  std::unique_lock lock(mutex);
  watchers.erase(client);
  size_t owned = std::erase_if(owners, [&](const auto &owner) {
    proto::Registration &registration = (*registry.mutable_registrations())[owner.first];
    if (owner.second == client && registration.phase() != proto::Registration::FINISHED) {
      registration.set_was_lost(registration.phase() == proto::Registration::TRAINING);
      registration.set_phase(proto::Registration::GONE);
    }
    return owner.second == client;
  });
  if (owned > 0)
    publish(std::move(lock));
}

void Registry::clear() {
  std::unique_lock lock(mutex);
  registry.clear_orders();
  registry.clear_registrations();
  owners.clear();
  publish(std::move(lock));
}

proto::Registry Registry::contents() {
  std::scoped_lock lock(mutex);
  return registry;
}

} // namespace dtf
