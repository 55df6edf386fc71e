#include "ChildCompiler.h"
#include "Modes.h"
#include "Terminal.h"

#include <unistd.h>

#include <condition_variable>

namespace dtf {

/// How long a task that is told to stop waits for a chief to take its last checkpoint.
static constexpr std::chrono::seconds kLinger{20};
static constexpr std::chrono::milliseconds kLookInterval{100};

static bool hasJobEnded(const std::vector<proto::Board> &boards) {
  bool anyHasEnded = false;
  for (const proto::Board &board : boards) {
    if (board.has_orders() && !board.orders().has_ended())
      return false;
    anyHasEnded |= board.has_orders();
  }
  return anyHasEnded;
}

static bool isAwaitingCheckpoint(const proto::Board &board, const TaskId &chief) {
  auto card = board.cards().find(chief.key());
  return board.orders().keeps_checkpoints() && card != board.cards().end() &&
         card->second.phase() != proto::Card::GONE && card->second.phase() != proto::Card::FINISHED;
}

/// A parent that holds the other end takes this task with it, however it ends.
static void stopWithInput(std::stop_source stop) {
  std::thread([stop = std::move(stop)] {
    for (char ignored = 0; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &ignored, 1)) > 0;) {
    }
    stop.request_stop();
  }).detach();
}

Status serve(RunFlags &flags, StopSignals &signals) {
  DTF_ASSIGN(std::optional<Cluster> cluster, flags.cluster.readCluster());
  if (!cluster)
    return invalidArgument("--serve needs a cluster: pass --cluster, or set TF_CONFIG");
  DTF_ASSIGN(std::optional<TaskId> id, flags.cluster.findTask(*cluster));
  if (!id && cluster->tasks().size() > 1)
    return invalidArgument("--serve needs a task: pass --job_name and --task_index");
  TaskOptions options = flags.task;
  options.cluster = *cluster;
  options.id = id.value_or(cluster->defaultCaller());
  flags.adoptCaps(options);
  std::string address =
      options.listenAddress.empty() ? cluster->find(options.id)->address : options.listenAddress;
  if (address.empty())
    return invalidArgument("task ", options.id.key(), " has no address to listen on");

  std::stop_source stop = signals.takeCharge();
  std::atomic<bool> isShutDown = false;
  options.onShutdown = [&] {
    isShutDown = true;
    stop.request_stop();
  };
  flags.master.compile = [&flags](const GraphRequest &request) {
    return compileInChild(flags, request);
  };
  flags.master.notify = tell;
  flags.master.peerTimeoutSeconds = flags.run.peerTimeoutSeconds;
  std::unique_ptr<Master> master = Master::create(flags.master);
  options.foreignService = master->service();
  DTF_ASSIGN(std::unique_ptr<Task> task, Task::start(options));
  master->attach(*task);
  if (flags.endsWithInput)
    stopWithInput(stop);
  if (!flags.isQuiet)
    tell(strCat("serving as ", options.id.name(), " on ", address));

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  if (!flags.endsWithJob)
    sleeper.wait(lock, stop.get_token(), [] { return false; });
  while (!stop.stop_requested() && !hasJobEnded(task->boards()))
    sleeper.wait_for(lock, stop.get_token(), kLookInterval, [] { return false; });

  // A scheduler signals all of a job's tasks at once.
  auto end = Clock::now() + kLinger;
  auto isNeeded = [&](const proto::Board &board) {
    return isAwaitingCheckpoint(board, cluster->defaultCaller());
  };
  while (!isShutDown && Clock::now() < end && std::ranges::any_of(task->boards(), isNeeded))
    std::this_thread::sleep_for(kLookInterval);
  master->detach();
  return {};
}

} // namespace dtf
