#include "dtf/Runtime/GpuSurvey.h"

#include <future>

namespace dtf {

GpuLists askForGpus(Session &session, const std::set<TaskId> &tasks, RunOptions options,
                    double patienceSeconds) {
  proto::Question question;
  question.mutable_gpus();
  options.peerTimeoutSeconds = std::min(options.peerTimeoutSeconds, patienceSeconds);
  std::vector<std::future<Result<Answer>>> pending;
  for (const TaskId &task : tasks)
    pending.push_back(std::async(tasks.size() > 1 ? std::launch::async : std::launch::deferred,
                                 [&] { return session.ask(task, question, {}, options); }));
  GpuLists lists;
  for (const TaskId &task : tasks)
    lists.emplace_back(task, pending[lists.size()].get());
  return lists;
}

std::set<TaskId> allTasksOf(const Cluster &cluster) {
  std::set<TaskId> tasks;
  for (const TaskSpec &task : cluster.tasks())
    tasks.insert(task.id);
  return tasks;
}

} // namespace dtf
