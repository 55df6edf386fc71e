#ifndef DTF_SERVING_REPOSITORY_H
#define DTF_SERVING_REPOSITORY_H

#include "Deployment.h"
#include "Metrics.h"

#include <condition_variable>
#include <thread>

namespace dtf::serving {

/// Holds the deployment that new requests get. It loads that again when a lost task is back, and
/// frees the earlier ones when their last requests and sequences have ended.
class Repository {
public:
  Repository(const ServerOptions &options, Metrics &metrics);

  Status load(std::vector<Snapshot> snapshots, double patienceSeconds);
  /// It also finds a model that has lost a task. `version` may be empty.
  Result<ModelPointer> find(std::string_view name, std::string_view version) const;
  /// Why it cannot take requests now.
  Status readiness() const;

private:
  std::shared_ptr<Deployment> current() const;
  void replace(std::shared_ptr<Deployment> next);
  void watch(const std::stop_token &stop);
  void recover();
  void freeUnused();

  const ServerOptions &options;
  Metrics &metrics;
  /// Held through a load, so that a recovery never brings an older version back.
  std::mutex loading;
  /// The watcher's last message about the present outage.
  std::string reported;

  mutable std::mutex mutex;
  std::shared_ptr<Deployment> serving;
  std::vector<std::shared_ptr<Deployment>> retired;
  std::jthread watcher;
};

} // namespace dtf::serving

#endif // DTF_SERVING_REPOSITORY_H
