#include "Job.h"

#include "dtf/Support/Hash.h"
#include "dtf/Support/Training.h"

namespace dtf {

std::vector<TaskId> workersOf(const Cluster &cluster) {
  TaskId chief = cluster.defaultCaller();
  std::vector<TaskId> workers = cluster.tasksOf(chief.job);
  if (chief.job != "worker")
    std::ranges::copy(cluster.tasksOf("worker"), std::back_inserter(workers));
  return workers;
}

std::vector<std::string> keepersOf(const Cluster &cluster) {
  std::vector<std::string> keepers;
  for (const TaskId &task : cluster.tasksOf("ps"))
    keepers.push_back(task.key());
  if (keepers.empty())
    keepers.push_back(cluster.defaultCaller().key());
  return keepers;
}

static void addOnce(std::vector<std::string> &tasks, const std::string &task) {
  if (std::ranges::count(tasks, task) == 0)
    tasks.push_back(task);
}

static std::string shortHash(const std::string &text) { return toHex(sha256(text).substr(0, 6)); }

Job::Job(const StateClient &client, const TrainingProgram &program,
         const SupervisorOptions &options)
    : client(client), program(program), options(options), self(client.caller().key()),
      chief(client.cluster().defaultCaller().key()), keepers(keepersOf(client.cluster())) {
  for (const TaskId &task : workersOf(client.cluster()))
    workers.push_back(task.key());

  const proto::Entry &entry = *program.entry;
  std::string declarations, homes;
  for (const proto::State &state : program.state) {
    if (state.key() == (entry.global_step().empty() ? "global_step" : entry.global_step()))
      globalStep = {state};
    if (state.key().starts_with(kRoundPrefix) && state.is_used())
      rounds.push_back(state);
    if (state.task() == self && std::ranges::count(keepers, self) == 0)
      ownState.push_back(state);
    if (state.task().starts_with("ps:") && state.is_used()) {
      declarations += strCat(state.key(), '\0', state.type().SerializeAsString());
      homes += strCat(state.key(), '\0', state.task());
    }
    if (isChief() && state.task() != self)
      addOnce(keepers, state.task());
  }
  filledOnce = program.initialized;
  if (options.stopAtStep)
    filledOnce.insert(program.initializedLocally.begin(), program.initializedLocally.end());
  hosts = keepers;
  for (const proto::TaskProgram &task : entry.tasks())
    if (isChief())
      addOnce(hosts, task.task());

  // The first bundles have no hash of their source.
  programName = shortHash(entry.source_hash().empty() ? declarations : entry.source_hash());
  terms["--sync-replicas and --backup-workers"] =
      isSynchronous() ? strCat("a step takes ", entry.quorum(), " workers") : "asynchronous";
  if (!isSynchronous())
    return;
  terms.insert(program.terms.begin(), program.terms.end());
  terms["the program"] = strCat("entry '", entry.name(), "' of program ", programName);
  terms["where the variables are placed"] = "layout " + shortHash(homes);
}

RunOptions Job::cancellable() const {
  RunOptions given = client.patience();
  given.stop = options.stop;
  return given;
}

void Job::notify(const std::string &text) const {
  if (client.patience().notify)
    client.patience().notify(text);
}

Result<proto::Registry> Job::readRegistry(const std::string &task,
                                          const std::stop_token &stop) const {
  proto::Question question;
  question.mutable_post();
  DTF_ASSIGN(Answer answer, client.ask(task, question, {}, stop));
  return answer.fields.registry();
}

Result<uint64_t> Job::commonGeneration(const std::stop_token &stop) const {
  std::set<uint64_t> generations;
  for (const std::string &task : keepers) {
    DTF_ASSIGN(proto::Registry registry, readRegistry(task, stop));
    generations.insert(registry.orders().generation());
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
