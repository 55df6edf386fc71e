#ifndef DTF_RUNTIME_DISTRIBUTED_REGISTRY_H
#define DTF_RUNTIME_DISTRIBUTED_REGISTRY_H

#include "dtf/control.pb.h"

#include <functional>
#include <map>
#include <mutex>

namespace dtf {

/// Keeps what the workers of one job have posted, and tells those who watch. It decides nothing.
class Registry {
public:
  using Watcher = std::function<void(const proto::Registry &)>;

  Registry();

  /// `client` owns the registration from now on.
  proto::Registry post(uint64_t client, const proto::Question::Post &post);
  /// Calls `watcher` once, when the registry's version is not `version`. A client has one at a
  /// time.
  void watch(uint64_t client, uint64_t version, Watcher watcher);
  void forget(uint64_t client);
  void clear();
  proto::Registry contents();

private:
  void publish(std::unique_lock<std::mutex> lock);

  std::mutex mutex;
  proto::Registry registry;
  std::map<std::string, uint64_t> owners;
  std::map<uint64_t, Watcher> watchers;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_REGISTRY_H
