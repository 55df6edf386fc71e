#include "DeviceSurvey.h"

#include "Modes.h"
#include "Terminal.h"

#include "dtf/Runtime/GpuSurvey.h"
#include "dtf/Support/Files.h"

#include <cmath>

namespace dtf {

/// A task that is up is usually reached within this time.
static constexpr double kGlanceSeconds = 0.2;

Cluster DeviceSurvey::cluster() const {
  bool isSoft = flags.compiler.valueOf("allow-soft-placement") == "true";
  Cluster learned;
  for (TaskSpec task : (described ? *described : session.cluster()).tasks()) {
    if (auto answer = answers.find(task.id); answer != answers.end() && answer->second) {
      int found = answer->second->gpus_size();
      task.gpus = task.gpus == 0 ? found : isSoft ? std::min(task.gpus, found) : task.gpus;
    }
    if (auto limit = memoryLimits.find(task.id); limit != memoryLimits.end()) {
      task.memory = std::min(task.memory > 0 ? task.memory : UINT64_MAX, limit->second);
      if (const auto &list = answers.at(task.id); list && task.gpuMemory == 0)
        for (const proto::GpuList::Gpu &gpu : list->gpus())
          task.gpuMemory =
              std::min(task.gpuMemory > 0 ? task.gpuMemory : UINT64_MAX, gpu.memory_bytes());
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

Status DeviceSurvey::askCaller() { return ask({session.task()}, kSurveyPatienceSeconds); }

bool DeviceSurvey::askAllForGpus() {
  std::string before = cluster().json();
  (void)ask(allTasksOf(session.cluster()), kSurveyPatienceSeconds);
  return cluster().json() != before;
}

Result<bool> DeviceSurvey::askThoseNeededBy(const proto::Bundle &compiled) {
  std::string before = cluster().json();
  std::set<TaskId> needed;
  bool expectsGpus = cluster().find(session.task())->gpus > 0;
  for (const proto::Entry &entry : compiled.entries()) {
    expectsGpus |= entry.misses_gpu();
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

Status DeviceSurvey::askForPlanner() {
  if (!flags.hardware.empty()) {
    DTF_ASSIGN(Cluster hardware, Cluster::read(flags.hardware));
    Result<Cluster> merged = session.cluster().describedBy(hardware);
    if (!merged.ok())
      return invalidArgument(flags.hardware, " ", merged.status().message());
    described = *merged;
  }
  if (!flags.plans() || !memoryLimits.empty())
    return {};
  std::set<TaskId> tasks = allTasksOf(session.cluster());
  DTF_TRY(ask(tasks, flags.run.timeoutSeconds > 0 ? flags.run.timeoutSeconds : HUGE_VAL)
              .within("--auto-place needs every task"));
  proto::Question question;
  question.set_name_space(flags.space);
  question.mutable_inspect();
  for (const TaskId &task : tasks) {
    DTF_ASSIGN(Answer answer, session.ask(task, question, {}, flags.run));
    memoryLimits[task] =
        answer.fields.memory_limit() > 0 ? answer.fields.memory_limit() : UINT64_MAX >> 1;
    for (const proto::ResourceReport &resource : answer.fields.resources())
      if (resource.has_value())
        holders[resource.key()].insert(task.key());
  }
  return {};
}

bool DeviceSurvey::reconcileHomes(const proto::Bundle &compiled) {
  if (!flags.plans())
    return false;
  std::vector<proto::State> states;
  for (const proto::Entry &entry : compiled.entries())
    states.insert(states.end(), entry.state().begin(), entry.state().end());
  // A variable that a task holds whole must not be split.
  for (proto::State &state : states)
    if (std::string whole = state.key().substr(0, state.key().rfind('/'));
        !state.saved_part().empty() && !holders.contains(state.key()) && holders.contains(whole) &&
        !homes.contains(whole)) {
      state.set_key(whole);
      state.clear_task();
    }
  bool hasMissed = std::ranges::any_of(states, [&](const proto::State &state) {
    auto found = holders.find(state.key());
    return found != holders.end() && !found->second.contains(state.task()) &&
           !homes.contains(state.key());
  });
  for (const proto::State &state : states) {
    if (auto found = holders.find(state.key()); found != holders.end())
      homes.try_emplace(state.key(), found->second.contains(state.task()) ? state.task()
                                                                          : *found->second.begin());
    else if (!hasMissed)
      homes.try_emplace(state.key(), state.task());
  }
  if (hasMissed && !flags.isQuiet)
    tell("the plan leaves the variables on the tasks that hold them; after a --reset, a run with "
         "--init or --restore is free to choose");
  return hasMissed;
}

Result<proto::Bundle> DeviceSurvey::compile(Compiler compiler, Diagnostics &diagnostics) {
  DTF_TRY(askCaller());
  DTF_TRY(askForPlanner());
  while (true) {
    diagnostics = {};
    CompilerOptions fixed;
    for (const auto &[key, task] : homes)
      fixed.emplace_back("home", strCat(key, "=", task));
    Result<proto::Bundle> bundle = compiler(cluster(), fixed, diagnostics);
    DTF_ASSIGN(bool hasLearned, bundle.ok() ? askThoseNeededBy(*bundle)
                                            : (diagnostics.missesGpu && askAllForGpus()));
    if (hasLearned || (bundle.ok() && reconcileHomes(*bundle)))
      continue;
    if (diagnostics.missesGpu)
      diagnostics.text += notesOnGpus();
    return bundle;
  }
}

std::string DeviceSurvey::notesOnGpus() const {
  std::map<std::string, std::vector<std::string>> tasksByCause;
  for (const auto &[task, list] : answers)
    if (list && list->gpus().empty())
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
  for (const auto &[task, answer] : askForGpus(*session, allTasksOf(cluster), flags.run)) {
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
