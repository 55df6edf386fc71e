#ifndef DTF_DRIVER_RUN_LOCALCLUSTER_H
#define DTF_DRIVER_RUN_LOCALCLUSTER_H

#include "../Process.h"
#include "RunFlags.h"

#include <thread>

namespace dtf {

/// The other tasks of a cluster, as child processes.
class LocalCluster {
public:
  /// `runner` is dtf-run. Children that stand apart get no Ctrl-C, and go on until this ends.
  explicit LocalCluster(std::string runner = ownExecutable(), bool standsApart = false)
      : runner(std::move(runner)), standsApart(standsApart) {}

  /// Starts all but `flags.task.id`. With `--each-worker`, the workers run the same command as this
  /// one.
  Status start(const RunFlags &flags);
  /// Passes a request to stop on to those workers, and makes one if any of them fails.
  void watchWorkers(std::stop_source stop);
  /// Waits for those workers, and says if one has failed.
  Status awaitWorkers();
  /// Starts the other tasks again, as far as they have ended.
  void restartServers();

private:
  struct Server {
    TaskId task;
    std::vector<std::string> command;
    Process process;
  };

  Result<Process> launch(const std::vector<std::string> &command) const;

  const std::string runner;
  const bool standsApart;
  std::string description;
  std::vector<Server> servers;
  std::vector<std::pair<TaskId, Process>> workers;
  Status failure;
  std::jthread watcher;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_LOCALCLUSTER_H
