#include "Handles.h"

#include "dtf/Runtime/TaskFlags.h"
#include "dtf/Support/Clock.h"

#include <cmath>

using namespace dtf;

dtf_task::dtf_task() {
  options.add("cluster=JSON", "", [this](const std::string &text) -> Status {
    DTF_ASSIGN(given.cluster, Cluster::parse(text));
    members.clear();
    for (const TaskSpec &each : given.cluster.tasks())
      members.emplace(each.id == given.cluster.defaultCaller() ? members.begin() : members.end(),
                      each.id.key(), each.address);
    return {};
  });
  options.add("task=JOB:INDEX", "", [this](const std::string &text) -> Status {
    DTF_ASSIGN(id, TaskId::parse(text));
    return {};
  });
  addTaskFlags(options, given);
}

int dtf_runtime_api_major() { return DTF_RUNTIME_API_MAJOR; }
int dtf_runtime_api_minor() { return DTF_RUNTIME_API_MINOR; }

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char *dtf_runtime_version() { return version().data(); }

dtf_task *dtf_task_create() { return createForC<dtf_task>(); }

void dtf_task_destroy(dtf_task *task) { delete task; }

const char *dtf_task_error(const dtf_task *task) { return task->error.c_str(); }

int dtf_task_set(dtf_task *task, const char *option, const char *value) {
  return task->set(option, value, task->started != nullptr);
}

const char *dtf_task_member(const dtf_task *task, size_t index, const char **address) {
  if (index >= task->members.size())
    return nullptr;
  if (address)
    *address = task->members[index].second.c_str();
  return task->members[index].first.c_str();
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
  if (!task->started)
    return 0;
  capi::StartedTask &state = *task->started;
  std::unique_lock lock(state.mutex);
  return state.changed.wait_for(lock, durationOf(seconds < 0 ? HUGE_VAL : seconds),
                                [&] { return state.isShutDown; });
}
