#ifndef DTF_SERVING_DEPLOYMENT_H
#define DTF_SERVING_DEPLOYMENT_H

#include "Model.h"

#include <deque>
#include <mutex>

namespace dtf::serving {

/// A peer timeout, for runs whose tasks were all up a moment ago.
constexpr const char *kNoWaitForTasks = "0.01";

/// One loading of the models onto the tasks. It has a session and a namespace of its own, so the
/// next can be loaded beside it. Once one of its tasks is lost, it never works again.
class Deployment {
public:
  static Result<std::shared_ptr<Deployment>>
  load(const SessionOpener &open, std::vector<Snapshot> snapshots, double patienceSeconds);

  /// It throws as `open` does.
  Deployment(const SessionOpener &open, std::vector<Snapshot> snapshots, double patienceSeconds);
  ~Deployment();

  const std::deque<Model> &models() const { return loaded; }
  const std::vector<Snapshot> &snapshots() const { return loadedFrom; }

  /// Finds out whether its tasks are still those that it was loaded onto. While they are, this
  /// sends nothing to them.
  Status probe() const;
  /// What `probe` has found.
  Status health() const;
  /// It waits for the tasks that are up.
  void freeState() const;

private:
  Status add(const Snapshot &snapshot);

  const SessionOpener &open;
  const std::vector<Snapshot> loadedFrom;
  const std::string space;
  embed::Session session;
  std::deque<Model> loaded;
  mutable std::mutex mutex;
  mutable Status failure;
};

} // namespace dtf::serving

#endif // DTF_SERVING_DEPLOYMENT_H
