// TensorFlow's MasterService, so that `tf.Session("grpc://...")` runs on a dtf task.

#ifndef DTF_COMPAT_MASTER_H
#define DTF_COMPAT_MASTER_H

#include "dtf/Runtime/Task.h"

namespace dtf {

/// The part of a graph that one kind of step needs.
struct GraphRequest {
  /// A serialised GraphDef.
  std::string graph;
  /// With their ranks.
  std::vector<std::pair<std::string, size_t>> feeds;
  std::vector<std::string> fetches, targets;
  bool allowsSoftPlacement = false;
  /// The tasks that it may use, among those of the session that will run it.
  Cluster cluster;
  Session *session = nullptr;
};

struct MasterOptions {
  /// It may block, and several threads may call it. It fails with `Unimplemented` for unsupported
  /// ops.
  std::function<Result<proto::Bundle>(const GraphRequest &)> compile;
  /// Gets placement logs, and what a user should hear while a step waits.
  std::function<void(const std::string &)> notify;
  double peerTimeoutSeconds = 60;
  /// A session that has not been used for this long is taken to have been abandoned.
  double sessionSeconds = 24 * 60 * 60;
};

class Master {
public:
  static std::unique_ptr<Master> create(MasterOptions options);
  virtual ~Master() = default;

  /// For `TaskOptions::foreignService`. Calls are turned away as unavailable unless a task is
  /// attached.
  virtual ForeignService service() = 0;
  virtual void attach(Task &task) = 0;
  /// Cancels the calls, and ends the sessions. The task may end after that.
  virtual void detach() = 0;
};

} // namespace dtf

#endif // DTF_COMPAT_MASTER_H
