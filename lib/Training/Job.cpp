#include "Job.h"

#include "dtf/Support/Training.h"

namespace dtf {

std::vector<TaskId> workersOf(const Cluster &cluster) {
  TaskId chief = cluster.defaultCaller();
  std::vector<TaskId> workers = cluster.tasksOf(chief.job);
  if (chief.job != "worker")
    std::ranges::copy(cluster.tasksOf("worker"), std::back_inserter(workers));
  return workers;
}

Job::Job(const StateClient &client, const TrainingProgram &program,
         const SupervisorOptions &options)
    : client(client), program(program), options(options), self(client.caller().key()),
      chief(client.cluster().defaultCaller().key()) {
  for (const TaskId &task : workersOf(client.cluster()))
    workers.push_back(task.key());
  for (const TaskId &task : client.cluster().tasksOf("ps"))
    keepers.push_back(task.key());
  if (keepers.empty())
    keepers.push_back(chief);

  const std::string &counter = program.entry->global_step();
  for (const proto::State &state : program.state) {
    if (state.key() == (counter.empty() ? "global_step" : counter))
      globalStep = {state};
    if (state.key().starts_with(kRoundPrefix) && state.is_used())
      rounds.push_back(state);
    if (state.task() == self && std::ranges::count(keepers, self) == 0)
      ownState.push_back(state);
  }
}

void Job::notify(const std::string &text) const {
  if (client.patience().notify)
    client.patience().notify(text);
}

Result<uint64_t> Job::commonGeneration(const std::stop_token &stop) const {
  std::set<uint64_t> generations;
  for (const std::string &task : keepers) {
    proto::Question question;
    question.mutable_post();
    DTF_ASSIGN(Answer answer, client.ask(task, question, {}, stop));
    generations.insert(answer.fields.board().orders().generation());
  }
  return generations.size() == 1 ? *generations.begin() : 0;
}

Result<std::optional<int64_t>> Job::readCount(const std::vector<proto::State> &variables) const {
  DTF_ASSIGN(StateValues values, client.read(variables));
  if (values.size() < variables.size())
    return Status(StatusCode::FailedPrecondition, "variable '", variables.front().key(),
                  "' is not initialized");
  std::optional<int64_t> least;
  for (const auto &[state, tensors] : values) {
    std::optional<int64_t> count = countIn(tensors.front());
    if (!count)
      return invalidArgument("'", state.key(), "' must hold one number to count steps, but holds ",
                             tensors.front().tensorType().str());
    least = std::min(least.value_or(*count), *count);
  }
  return least;
}

} // namespace dtf
