// --status, --reset and --shutdown.

#include "Modes.h"
#include "Terminal.h"

#include "dtf/Support/Files.h"

#include <future>
#include <iomanip>

namespace dtf {

/// A task that is up answers in far less.
static constexpr double kPatienceSeconds = 2;

using Answers = std::vector<std::pair<TaskSpec, Result<Answer>>>;

static Answers askAll(const StateClient &client, const std::vector<TaskSpec> &tasks,
                      const proto::Question &question) {
  std::vector<std::future<Result<Answer>>> pending;
  pending.reserve(tasks.size());
  for (const TaskSpec &task : tasks)
    pending.push_back(
        std::async(std::launch::async, [&] { return client.ask(task.id.key(), question); }));
  Answers answers;
  for (size_t i = 0; i < tasks.size(); ++i)
    answers.emplace_back(tasks[i], pending[i].get());
  return answers;
}

static std::string describe(const proto::Answer &answer) {
  std::string text =
      strCat(formatBytes(answer.resident_bytes()), " in memory, ", answer.connections(),
             " connections; its tensors have peaked at ", formatBytes(answer.peak_bytes()), "\n");
  if (uint64_t bytes = answer.parameter_bytes_received(); bytes > 0)
    text += strCat("  it has been sent ", formatBytes(bytes), " of weights\n");
  for (const proto::ResourceReport &resource : answer.resources())
    text += strCat("  ", resource.name_space().empty() ? "" : "[" + resource.name_space() + "] ",
                   "'", resource.key(), "': ", resource.description(),
                   resource.bytes() > 0 ? "; " + formatBytes(resource.bytes()) : "", "\n");
  for (const proto::WaitReport &wait : answer.waits())
    text += strCat("  a step of ", wait.caller(), ", ", std::fixed, std::setprecision(1),
                   wait.seconds(), " s old: ", wait.node(), " waits for ", wait.waits_for(), "\n");
  return text;
}

static Status showStatus(const StateClient &client, bool allNamespaces) {
  proto::Question question;
  question.mutable_inspect()->set_all_namespaces(allNamespaces);
  std::string text;
  for (const auto &[task, answer] : askAll(client, client.cluster().tasks(), question))
    text += strCat(task.id.key(), " at ", task.address, ": ",
                   answer.ok() ? describe(answer->fields)
                               : "down\n  " + answer.status().message() + "\n");
  return writeFile("-", text);
}

static Status reset(const StateClient &client) {
  proto::Question question;
  question.mutable_reset();
  // A task that is down has nothing to free, unless it is only cut off.
  Status outcome;
  for (const auto &[task, answer] : askAll(client, client.cluster().tasks(), question))
    if (!answer.ok())
      outcome = answer.status().within("the other tasks were reset, but not all");
  return outcome;
}

static Status shutDown(const StateClient &client) {
  proto::Question question;
  question.mutable_inspect();
  std::vector<TaskSpec> others;
  for (const auto &[task, answer] : askAll(client, client.cluster().tasks(), question)) {
    if (!answer.ok())
      tell(strCat(task.id.key(), " at ", task.address, " is down already"));
    else if (task.id != client.caller())
      others.push_back(task);
  }
  // The task that passes the requests on goes last. A task may end before its answer is out.
  question.mutable_shutdown();
  Status outcome;
  for (const std::vector<TaskSpec> &tasks : {others, {*client.cluster().find(client.caller())}})
    for (const auto &[task, answer] : askAll(client, tasks, question))
      if (!answer.ok() && answer.status().code() != StatusCode::Unavailable)
        outcome = answer.status();
  return outcome;
}

Status administer(const RunFlags &flags) {
  DTF_ASSIGN(std::unique_ptr<Session> session,
             Session::connect(flags.connect, flags.run, flags.task.links));
  RunOptions patience = flags.run;
  patience.peerTimeoutSeconds = std::min(patience.peerTimeoutSeconds, kPatienceSeconds);
  StateClient client(*session, flags.space, patience);
  if (flags.showsStatus)
    return showStatus(client, flags.space.empty());
  return flags.resets ? reset(client) : shutDown(client);
}

} // namespace dtf
