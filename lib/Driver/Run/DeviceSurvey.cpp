#include "DeviceSurvey.h"

#include "Modes.h"
#include "Terminal.h"

#include "dtf/Support/Files.h"

#include <cmath>
#include <future>

namespace dtf {

/// A task that is up answers within the first, unless it is loading its driver.
static constexpr double kGlanceSeconds = 0.2, kPatienceSeconds = 2;

using GpuLists = std::vector<std::pair<TaskId, Result<Answer>>>;

static GpuLists askForGpus(Session &session, const std::set<TaskId> &tasks, RunOptions options,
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

static std::set<TaskId> allTasksOf(const Cluster &cluster) {
  std::set<TaskId> tasks;
  for (const TaskSpec &task : cluster.tasks())
    tasks.insert(task.id);
  return tasks;
}

static bool speaksOfGpus(std::string_view text) {
  return text.find("device:GPU") != std::string::npos;
}

Cluster DeviceSurvey::cluster() const {
  bool isSoft = false;
  for (const auto &[name, value] : flags.placement.options)
    isSoft = name == "allow-soft-placement" ? value == "true" : isSoft;
  Cluster learned;
  for (TaskSpec task : session.cluster().tasks()) {
    if (auto answer = answers.find(task.id); answer != answers.end() && answer->second) {
      int found = answer->second->gpus_size();
      task.gpus = task.gpus == 0 ? found : isSoft ? std::min(task.gpus, found) : task.gpus;
    }
    (void)learned.addTask(task);
  }
  return learned;
}

Status DeviceSurvey::ask(const std::set<TaskId> &tasks, double patienceSeconds) {
  std::set<TaskId> fresh;
  for (const TaskId &task : tasks)
    if (answers.try_emplace(task).second)
      fresh.insert(task);
  Status absence;
  for (const auto &[task, answer] : askForGpus(session, fresh, flags.run, patienceSeconds)) {
    if (answer.status().code() == StatusCode::Unavailable)
      absence = answer.status();
    if (!answer.ok())
      continue;
    const proto::GpuList &list = *(answers[task] = answer->fields.gpus());
    int declared = session.cluster().find(task)->gpus;
    if (list.is_broken() || cluster().find(task)->gpus < declared)
      tell(strCat("warning: task ", task.key(), " can use ", list.gpus_size(), " GPUs",
                  declared > 0 ? strCat(", not ", declared) : "",
                  list.why_none().empty() ? "" : ": ", list.why_none()));
  }
  return absence;
}

Status DeviceSurvey::askCaller() { return ask({session.task()}, kPatienceSeconds); }

bool DeviceSurvey::askAbout(std::string_view diagnostics) {
  std::string before = cluster().json();
  if (speaksOfGpus(diagnostics))
    (void)ask(allTasksOf(session.cluster()), kPatienceSeconds);
  return cluster().json() != before;
}

Result<bool> DeviceSurvey::askThoseNeededBy(const proto::Bundle &compiled) {
  std::string before = cluster().json();
  std::set<TaskId> needed;
  bool expectsGpus = cluster().find(session.task())->gpus > 0;
  for (const proto::Entry &entry : compiled.entries()) {
    expectsGpus |= speaksOfGpus(strJoin(entry.remarks()));
    for (const proto::TaskProgram &program : entry.tasks())
      if (Result<TaskId> task = TaskId::parse(program.task());
          task.ok() && session.cluster().find(*task))
        needed.insert(*task);
  }
  // Where nothing suggests a GPU, the wait for an absent task is left to the step.
  double bound = flags.run.timeoutSeconds > 0 ? flags.run.timeoutSeconds : HUGE_VAL;
  Status absence = ask(needed, expectsGpus ? bound : kGlanceSeconds);
  if (expectsGpus && bound >= flags.run.peerTimeoutSeconds && !flags.isSupervised())
    DTF_TRY(absence);
  return cluster().json() != before;
}

Result<proto::Bundle> DeviceSurvey::compile(Compiler compiler, std::string &diagnostics) {
  DTF_TRY(askCaller());
  while (true) {
    diagnostics.clear();
    Result<proto::Bundle> bundle = compiler(cluster(), diagnostics);
    DTF_ASSIGN(bool hasLearned, bundle.ok() ? askThoseNeededBy(*bundle) : askAbout(diagnostics));
    if (hasLearned)
      continue;
    diagnostics += notesOn(diagnostics);
    return bundle;
  }
}

std::string DeviceSurvey::notesOn(std::string_view diagnostics) const {
  std::map<std::string, std::vector<std::string>> tasksByCause;
  for (const auto &[task, list] : answers)
    if (list && list->gpus().empty() && speaksOfGpus(diagnostics))
      tasksByCause[list->why_none()].push_back(task.key());
  std::string notes;
  for (const auto &[cause, tasks] : tasksByCause)
    notes += strCat("  note: no GPU on ", strJoin(tasks, ", ", 4), ": ", cause, "\n");
  return notes;
}

Status listDevices(const RunFlags &flags) {
  DTF_ASSIGN(std::unique_ptr<Task> own, Task::start({}));
  DTF_ASSIGN(std::unique_ptr<Session> session,
             flags.connect.empty() ? own->openSession()
                                   : Session::connect(flags.connect, flags.run, flags.task.links));
  const Cluster &cluster = session->cluster();
  std::string text;
  for (const auto &[task, answer] :
       askForGpus(*session, allTasksOf(cluster), flags.run, kPatienceSeconds)) {
    if (!answer.ok()) {
      tell(answer.status().message());
      continue;
    }
    const TaskSpec &spec = *cluster.find(task);
    const proto::GpuList &list = answer->fields.gpus();
    for (int index = 0; index < spec.cpus; ++index)
      text += strCat(DeviceName::of(task, "CPU", index), "\n");
    for (int index = 0; index < list.gpus_size(); ++index)
      text += strCat(DeviceName::of(task, "GPU", index), "  ", list.gpus(index).name(), ", sm_",
                     list.gpus(index).architecture(), ", ",
                     formatBytes(list.gpus(index).memory_bytes()),
                     index == spec.defaultGpu ? ", the default" : "", "\n");
    if (list.gpus().empty())
      tell(strCat("no GPU on ", task.key(), ": ", list.why_none()));
  }
  return writeFile("-", text);
}

} // namespace dtf
