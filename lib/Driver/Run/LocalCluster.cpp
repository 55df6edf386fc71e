#include "LocalCluster.h"

#include "Terminal.h"

#include "dtf/Runtime/Address.h"
#include "dtf/Runtime/TaskFlags.h"

namespace dtf {

Status LocalCluster::start(const RunFlags &flags) {
  const TaskOptions &own = flags.task;
  description = own.cluster.json();
  for (const TaskSpec &other : own.cluster.tasks())
    if (own.cluster.tasks().size() > 1)
      DTF_TRY((other.address.empty()
                   ? invalidArgument("it has no address")
                   : checkListenable(other.address, own.links.allowsPublicAddress()))
                  .within("cannot start task ", other.id.key(), " on this machine"));

  std::vector<TaskId> replicas =
      flags.onEachWorker ? workersOf(own.cluster) : std::vector<TaskId>();
  for (const TaskSpec &other : own.cluster.tasks()) {
    if (other.id == own.id)
      continue;
    bool trains = std::ranges::count(replicas, other.id) > 0;
    std::vector<std::string> command{runner};
    if (trains) {
      std::ranges::copy(flags.arguments, std::back_inserter(command));
    } else {
      command.emplace_back("--serve");
      for (const auto &[name, value] : settingsOf(own))
        command.push_back(strCat("--", name, "=", value));
    }
    command.insert(command.end(), {"--quiet", "--output=/dev/null",
                                   "--trace=", "--gpu-report=", "--benchmark=false", "--cluster=",
                                   "--ps_hosts=", "--worker_hosts=", "--job_name=" + other.id.job,
                                   strCat("--task_index=", other.id.index)});
    if (flags.memoryBytes)
      command.push_back(strCat("--memory-limit=", *flags.memoryBytes));
    DTF_ASSIGN(Process child, launch(command));
    if (trains)
      workers.emplace_back(other.id, std::move(child));
    else
      servers.push_back({other.id, std::move(command), std::move(child)});
  }
  return {};
}

Result<Process> LocalCluster::launch(const std::vector<std::string> &command) const {
  return Process::start(command, {"TF_CONFIG=" + description}, standsApart);
}

void LocalCluster::restartServers() {
  for (Server &server : servers) {
    if (!server.process.poll().has_value())
      continue;
    Result<Process> next = launch(server.command);
    tell(strCat("task ", server.task.key(), " has ended",
                next.ok() ? ", and is started again" : "; " + next.status().message()));
    if (next.ok())
      server.process = std::move(*next);
  }
}

void LocalCluster::watchWorkers(std::stop_source stop) {
  watcher = std::jthread([this, stop](const std::stop_token &quit) mutable {
    for (bool hasAsked = false, anyRuns = true; anyRuns && !quit.stop_requested();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      anyRuns = false;
      bool asks = stop.stop_requested() && !std::exchange(hasAsked, true);
      for (auto &[task, process] : workers) {
        std::optional<bool> succeeded = process.poll();
        anyRuns |= !succeeded;
        if (!succeeded && asks)
          process.askToStop();
        if (succeeded == false && stop.request_stop())
          failure = Status(StatusCode::Aborted, "worker ", task.key(), " has failed");
      }
    }
  });
}

Status LocalCluster::awaitWorkers() {
  if (watcher.joinable())
    watcher.join();
  return failure;
}

} // namespace dtf
