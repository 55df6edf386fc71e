#include "ChildCompiler.h"
#include "Modes.h"
#include "Terminal.h"

#include "dtf/Training/Hosting.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>

namespace dtf {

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
  DTF_TRY(flags.inputFiles().check({flags.gpuReport}));
  TaskOptions options = flags.task;
  options.cluster = *cluster;
  options.id = id.value_or(cluster->defaultCaller());
  flags.adoptCaps(options);
  std::string address =
      options.listenAddress.empty() ? cluster->find(options.id)->address : options.listenAddress;
  if (address.empty())
    return invalidArgument("task ", options.id.key(), " has no address to listen on");

  std::stop_source stop = signals.takeCharge();
  options.onShutdown = [&] { stop.request_stop(); };
  ChildCompiler compiler(flags);
  flags.master.compile = std::bind_front(&ChildCompiler::compile, &compiler);
  if (const char *folders = std::getenv("DTF_SHARED_FOLDERS"))
    flags.master.sharedFolders = absl::StrSplit(std::string(folders), ':', absl::SkipEmpty());
  // The compiler's processes must not inherit it in turn.
  if (int channel = flags.master.scriptChannel;
      channel >= 0 && fcntl(channel, F_SETFD, FD_CLOEXEC) != 0)
    return invalidArgument("--script-channel names descriptor ", channel, ", which is not open");
  flags.master.notify = tell;
  flags.master.peerTimeoutSeconds = flags.run.peerTimeoutSeconds;
  std::unique_ptr<Master> master = Master::create(flags.master);
  options.foreignService = master->service();
  options.callbacks = master->callbacks();
  DTF_ASSIGN(std::unique_ptr<Task> task, Task::start(options));
  master->attach(*task);
  if (flags.endsWithInput)
    stopWithInput(stop);
  if (!flags.isQuiet)
    tell(strCat("serving as ", options.id.name(), " on ", address));

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  Status outcome;
  if (flags.endsWithJob)
    outcome = awaitEndOfJobs(*task, flags.run.peerTimeoutSeconds, stop.get_token());
  else
    sleeper.wait(lock, stop.get_token(), [] { return false; });
  awaitLastCheckpoints(*task);
  master->detach();
  // Only a signal leaves a job unfinished against its user's will.
  bool isWilled = outcome.code() == StatusCode::Cancelled && !signals.exitStatus();
  return flags.reportOnGpus(task.get(), isWilled ? Status() : outcome);
}

} // namespace dtf
