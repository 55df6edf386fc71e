#include "Handles.h"

using namespace dtf;

void capi::addLinkOptions(Flags &options, LinkOptions &links) {
  options.add("tls=FOLDER", "", links.tlsFolder);
  options.add("transport=NAME", "", [&links](const std::string &name) {
    if (name != "auto" && name != "grpc")
      return invalidArgument("expected auto or grpc, but got '", name, "'");
    links.sharesMemory = name == "auto";
    return Status();
  });
}

dtf_task::dtf_task() {
  constexpr int64_t maxThreads = 4096;
  options.add("cluster=JSON", "", [this](const std::string &text) -> Status {
    DTF_ASSIGN(given.cluster, Cluster::parse(text));
    return {};
  });
  options.add("task=JOB:INDEX", "", [this](const std::string &text) -> Status {
    DTF_ASSIGN(id, TaskId::parse(text));
    return {};
  });
  options.add("listen=HOST:PORT", "", [this](const std::string &text) -> Status {
    DTF_ASSIGN(given.listenAddress, parseAddress(text));
    return {};
  });
  options.add("insecure", "", given.insecure);
  capi::addLinkOptions(options, given.links);
  options.addInteger("inter-op-threads=N", "", 0, maxThreads,
                     [this](int64_t count) { given.threads.interOp = static_cast<int>(count); });
  options.addInteger("intra-op-threads=N", "", 0, maxThreads,
                     [this](int64_t count) { given.threads.intraOp = static_cast<int>(count); });
  options.addInteger("gpu-memory-limit=BYTES", "", 0, INT64_MAX,
                     [this](int64_t bytes) { given.gpus.memoryLimit = bytes; });
}

int dtf_runtime_api_major() { return DTF_RUNTIME_API_MAJOR; }

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char *dtf_runtime_version() { return version().data(); }

dtf_task *dtf_task_create() { return createForC<dtf_task>(); }

void dtf_task_destroy(dtf_task *task) { delete task; }

const char *dtf_task_error(const dtf_task *task) { return task->error.c_str(); }

int dtf_task_set(dtf_task *task, const char *option, const char *value) {
  return task->set(option, value, task->started != nullptr);
}

int dtf_task_start(dtf_task *task) {
  return runForC(task->error, [&]() -> Status {
    if (task->started)
      return Status(StatusCode::FailedPrecondition, "the task has started already");
    TaskOptions options = task->given;
    std::optional<TaskId> id = task->id ? task->id : options.cluster.ownTask();
    if (!id && options.cluster.tasks().size() > 1)
      return invalidArgument("the cluster has several tasks; set the option 'task' to one");
    options.id = id.value_or(options.cluster.defaultCaller());

    auto started = std::make_shared<capi::StartedTask>();
    options.onShutdown = [&state = *started] {
      std::scoped_lock lock(state.mutex);
      state.isShutDown = true;
      state.changed.notify_all();
    };
    DTF_ASSIGN(started->task, Task::start(std::move(options)));
    task->started = std::move(started);
    return {};
  });
}

int dtf_task_wait(const dtf_task *task, double seconds) {
  // The clock cannot count much further.
  constexpr double endless = 1e9;
  if (!task->started)
    return 0;
  capi::StartedTask &state = *task->started;
  std::unique_lock lock(state.mutex);
  return state.changed.wait_for(
      lock, std::chrono::duration<double>(seconds >= 0 ? std::min(seconds, endless) : endless),
      [&] { return state.isShutDown; });
}
