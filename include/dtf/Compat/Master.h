// TensorFlow's MasterService, so that `tf.Session("grpc://...")` runs on a dtf task.

#ifndef DTF_COMPAT_MASTER_H
#define DTF_COMPAT_MASTER_H

#include "dtf/Runtime/Task.h"
#include "dtf/Support/Clock.h"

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
  /// Either ends the wait for the compiler with `Cancelled`. It goes on, for a later request.
  std::stop_token stop;
  Clock::time_point deadline = Clock::time_point::max();
};

struct CompiledGraph {
  proto::Bundle bundle;
  /// The text of a `FileLog`: the files that are compiled into it.
  std::string inputs;
};

struct MasterOptions {
  /// It may block, and several threads may call it. It fails with `Unimplemented` for unsupported
  /// ops.
  std::function<Result<CompiledGraph>(const GraphRequest &)> compile;
  /// Gets placement logs, and what a user should hear while a step waits.
  std::function<void(const std::string &)> notify;
  double peerTimeoutSeconds = 60;
  /// A session that has not been used for this long is taken to have been abandoned.
  double sessionSeconds = 24 * 60 * 60;
  /// Folders that clients on other hosts are known to see, under the same paths.
  std::vector<std::string> sharedFolders;
  /// A socket whose other end is the script that started the task, or -1.
  int scriptChannel = -1;
};

class Master {
public:
  static std::unique_ptr<Master> create(MasterOptions options);
  virtual ~Master() = default;

  /// For `TaskOptions::foreignService`. Calls are turned away as unavailable unless a task is
  /// attached.
  virtual ForeignService service() = 0;
  /// For `TaskOptions::callbacks`. Null without a script.
  virtual CallbackHost *callbacks() = 0;
  virtual void attach(Task &task) = 0;
  /// Cancels the calls, and ends the sessions. The task may end after that.
  virtual void detach() = 0;
};

} // namespace dtf

#endif // DTF_COMPAT_MASTER_H
