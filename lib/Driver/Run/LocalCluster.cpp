#include "LocalCluster.h"

#include "dtf/Runtime/Address.h"

namespace dtf {

Status LocalCluster::start(const RunFlags &flags) {
  const TaskOptions &own = flags.task;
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
    std::vector<std::string> command{ownExecutable()};
    if (trains)
      std::ranges::copy(flags.arguments, std::back_inserter(command));
    else
      command.insert(command.end(),
                     {"--serve", "--tls=" + own.links.tlsFolder,
                      own.links.sharesMemory ? "--transport=auto" : "--transport=grpc",
                      strCat("--insecure=", own.links.insecure),
                      strCat("--gpu-memory-limit=", own.gpus.memoryLimit),
                      strCat("--cudnn=", own.gpus.usesCudnn),
                      "--weights-cache=" + own.weightsCache.folder,
                      strCat("--weights-cache-limit=", own.weightsCache.maxBytes),
                      strCat("--instruction-set=", nameOf(own.instructionSet)),
                      strCat("--inter-op-threads=", own.threads.interOp),
                      strCat("--intra-op-threads=", own.threads.intraOp)});
    command.insert(command.end(), {"--quiet", "--output=/dev/null",
                                   "--trace=", "--gpu-report=", "--benchmark=false", "--cluster=",
                                   "--ps_hosts=", "--worker_hosts=", "--job_name=" + other.id.job,
                                   strCat("--task_index=", other.id.index)});
    if (flags.memoryBytes)
      command.push_back(strCat("--memory-limit=", *flags.memoryBytes));
    DTF_ASSIGN(Process child, Process::start(command, {"TF_CONFIG=" + own.cluster.json()}));
    if (trains)
      workers.emplace_back(other.id, std::move(child));
    else
      servers.push_back(std::move(child));
  }
  return {};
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
