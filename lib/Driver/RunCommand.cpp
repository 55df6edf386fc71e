#include "dtf/Driver/Commands.h"

#include "CompileCache.h"
#include "Entries.h"
#include "Process.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Runtime/Address.h"
#include "dtf/Runtime/Task.h"
#include "dtf/Support/Files.h"

#include <algorithm>
#include <csignal>
#include <iostream>

namespace dtf {
namespace {

constexpr const char *kUsage = R"(dtf-run PROGRAM [FLAGS]
       dtf-run --serve --cluster=FILE --job_name=JOB [--task_index=N]

Runs a program (.mlir, a bundle, a GraphDef or a MetaGraphDef), or serves as one task of a cluster.)";

constexpr const char *kExamples =
    R"(dtf-run graph.pb --feed=x=x.npy --fetch=y        in this process
dtf-run train.mlir --cluster=cluster.json        on a cluster that it starts on this machine
dtf-run train.mlir --connect=localhost:2223      on a live cluster)";

struct RunFlags {
  void addTo(Flags &flags);
  /// Returns the wrong usage, if any.
  std::string check() const;

  std::string program, connect, output;
  std::vector<std::string> initializers;
  bool serves = false, logsPlacement = false, isQuiet = false;
  SelectionFlags selection;
  PlacementFlags placement;
  ClusterFlags cluster;
  TaskOptions task;
  RunOptions run;
};

void RunFlags::addTo(Flags &flags) {
  constexpr int64_t maxThreads = 4096;
  flags.add("--entry=NAME", "The function to run; by default main.", selection.entry);
  selection.addTo(flags);
  flags.add("--init=NAME", "A node, or in .mlir a function, to run once first. Repeats.",
            initializers);
  flags.addInteger("--steps=N", "Runs N steps, and returns the last one's fetches.", 1, INT64_MAX,
                   [this](int64_t steps) { run.steps = steps; });
  flags.add("--output=FILE.npz", "Writes the fetches instead of printing them.", output);
  flags.addSeconds("--timeout=SECONDS", "Bounds each step. There is no default.",
                   run.timeoutSeconds);
  flags.addSeconds("--peer-timeout=SECONDS",
                   "Bounds the wait for a task that is not up; by default 60.",
                   run.peerTimeoutSeconds);
  flags.add("--log-device-placement", "Prints the device of each node that the run needs.",
            logsPlacement);
  placement.addTo(flags);
  flags.add("--connect=HOST:PORT", "Runs on a live cluster, as that task's client.", connect);
  flags.add("--serve", "Serves as a task until it is interrupted.", serves);
  cluster.addTo(flags);
  flags.add("--listen=HOST:PORT", "Listens here instead of on the task's address.",
            [this](const std::string &text) -> Status {
              DTF_ASSIGN(task.listenAddress, parseAddress(text));
              return {};
            });
  flags.add("--insecure",
            "Allows an address that other machines can reach. So does DTF_INSECURE=1.",
            task.insecure);
  flags.add("--transport=auto|grpc", "How tasks talk. Both mean gRPC.",
            [](const std::string &name) {
              return name == "auto" || name == "grpc"
                         ? Status()
                         : invalidArgument("expected auto or grpc, but got '", name, "'");
            });
  flags.addInteger("--inter-op-threads=N",
                   "How many kernels may run at once; 0 is one for each core.", 0, maxThreads,
                   [this](int64_t count) { task.threads.interOp = static_cast<int>(count); });
  flags.addInteger("--intra-op-threads=N", "How many threads one kernel may use; 0 likewise.", 0,
                   maxThreads,
                   [this](int64_t count) { task.threads.intraOp = static_cast<int>(count); });
  flags.add("--quiet", "Does not announce that a task is serving.", isQuiet);
}

std::string RunFlags::check() const {
  if (serves != program.empty())
    return serves ? "--serve takes no program; leave it out to serve and run"
                  : "a program is missing";
  if (!connect.empty() && (serves || cluster.describeCluster() || !cluster.job.empty()))
    return "--connect learns the cluster from the task, so it takes no --serve, --cluster or "
           "--job_name";
  return "";
}

Status serve(RunFlags &flags) {
  DTF_ASSIGN(std::optional<Cluster> cluster, flags.cluster.readCluster());
  if (!cluster)
    return invalidArgument("--serve needs a cluster: pass --cluster, or set TF_CONFIG");
  DTF_ASSIGN(std::optional<TaskId> id, flags.cluster.findTask(*cluster));
  if (!id && cluster->tasks().size() > 1)
    return invalidArgument("--serve needs a task: pass --job_name and --task_index");
  flags.task.cluster = *cluster;
  flags.task.id = id.value_or(cluster->defaultCaller());
  std::string address = flags.task.listenAddress.empty() ? cluster->find(flags.task.id)->address
                                                         : flags.task.listenAddress;
  if (address.empty())
    return invalidArgument("task ", flags.task.id.key(), " has no address to listen on");

  // Threads inherit the mask, so only this one hears the signals.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  DTF_ASSIGN(std::unique_ptr<Task> task, Task::start(flags.task));
  if (!flags.isQuiet)
    std::cerr << strCat("dtf-run: serving as ", flags.task.id.name(), " on ", address, "\n");
  int received = 0;
  sigwait(&signals, &received);
  return {};
}

class ProgramRun {
public:
  explicit ProgramRun(RunFlags &flags) : flags(flags) {}

  Status run() {
    DTF_ASSIGN(program, readProgram(flags.program));
    DTF_ASSIGN(std::vector<NamedTensor> feeds, flags.selection.readFeeds());
    if (!flags.output.empty())
      DTF_TRY(checkWritable(flags.output));
    DTF_TRY(openSession());
    DTF_ASSIGN(std::vector<NamedTensor> fetches, runWithInitializers(feeds));
    return flags.output.empty() ? print(fetches) : write(fetches);
  }

private:
  Status openSession() {
    if (!flags.connect.empty()) {
      DTF_ASSIGN(session, Session::connect(flags.connect, flags.run));
      return {};
    }
    DTF_ASSIGN(std::optional<Cluster> cluster, flags.cluster.readCluster());
    startsAllTasks = true;
    if (cluster) {
      DTF_ASSIGN(std::optional<TaskId> id, flags.cluster.findTask(*cluster));
      startsAllTasks = !id;
      flags.task.cluster = *cluster;
      flags.task.id = id.value_or(cluster->defaultCaller());
      if (startsAllTasks)
        DTF_TRY(startOtherTasks());
    }
    DTF_ASSIGN(task, Task::start(flags.task));
    session = task->openSession();
    return {};
  }

  Status startOtherTasks() {
    const TaskOptions &own = flags.task;
    for (const TaskSpec &other : own.cluster.tasks())
      if (own.cluster.tasks().size() > 1)
        DTF_TRY((other.address.empty() ? invalidArgument("it has no address")
                                       : checkListenable(other.address, own.insecure))
                    .within("cannot start task ", other.id.key(), " on this machine"));
    DTF_ASSIGN(TemporaryFolder created, TemporaryFolder::create());
    std::string file = folder.emplace(std::move(created)).path("cluster.json");
    DTF_TRY(writeFile(file, own.cluster.json()));
    for (const TaskSpec &other : own.cluster.tasks()) {
      if (other.id == own.id)
        continue;
      DTF_ASSIGN(
          Process child,
          Process::start({ownExecutable(), "--serve", "--quiet", "--cluster=" + file,
                          "--job_name=" + other.id.job, strCat("--task_index=", other.id.index),
                          strCat("--insecure=", own.insecure ? "true" : "false"),
                          strCat("--inter-op-threads=", own.threads.interOp),
                          strCat("--intra-op-threads=", own.threads.intraOp)}));
      children.push_back(std::move(child));
    }
    return {};
  }

  Result<proto::Bundle> compile(const SelectionFlags &selection,
                                const std::vector<NamedTensor> &feeds, bool forAllCpus) const {
    if (isBundle(program.contents))
      return decodeBundle(program.contents).within(program.path);
    CompilerOptions options = selection.optionsWith(feeds);
    DTF_TRY(flags.placement.appendTo(options));
    options.insert(options.end(), {{"one-run", "true"},
                                   {"with-init", runsInit() ? "true" : "false"},
                                   {"cluster", session->cluster().withoutAddresses().json()},
                                   {"task", session->task().key()}});
    if (!forAllCpus)
      options.emplace_back("cpu", nameOf(session->instructionSet()));
    return compileCached(program, options);
  }

  /// Tasks that this run has started hold no state yet.
  bool runsInit() const { return startsAllTasks && flags.initializers.empty(); }

  Result<std::vector<NamedTensor>> runWithInitializers(const std::vector<NamedTensor> &feeds) {
    DTF_ASSIGN(proto::Bundle bundle, compile(flags.selection, feeds, /*forAllCpus=*/false));
    DTF_ASSIGN(const proto::Entry *entry, findEntry(bundle, session->task(), flags.selection));
    DTF_TRY(arrangeFeeds(*entry, feeds).status());
    RunOptions once = flags.run;
    once.steps = 1;
    if (runsInit() && entry->name() != "init" && findEntry(bundle, session->task(), {"init"}).ok())
      DTF_TRY(execute(bundle, {"init"}, {}, once).status());
    for (const std::string &name : flags.initializers) {
      SelectionFlags selection{.initializer = name};
      DTF_ASSIGN(proto::Bundle initializer, compile(selection, {}, /*forAllCpus=*/false));
      DTF_TRY(execute(initializer, selection, {}, once).status());
    }
    return execute(bundle, flags.selection, feeds, flags.run);
  }

  Result<std::vector<NamedTensor>> execute(const proto::Bundle &bundle,
                                           const SelectionFlags &selection,
                                           const std::vector<NamedTensor> &feeds,
                                           const RunOptions &options) {
    DTF_ASSIGN(const proto::Entry *entry, findEntry(bundle, session->task(), selection));
    DTF_ASSIGN(Values values, arrangeFeeds(*entry, feeds));
    report(*entry);
    auto runWith = [&](const proto::Bundle &code) -> Result<Values> {
      proto::Bundle single;
      *single.mutable_code() = code.code();
      *single.add_entries() = *entry;
      single.mutable_entries(0)->clear_placement();
      DTF_ASSIGN(Session::EntryHandle handle, session->load(single));
      return session->run(handle, values, options);
    };
    Result<Values> results = runWith(bundle);
    // Another task has an older CPU than the caller.
    if (results.status().code() == StatusCode::Unimplemented && !isBundle(program.contents)) {
      DTF_ASSIGN(proto::Bundle portable, compile(selection, feeds, /*forAllCpus=*/true));
      results = runWith(portable);
    }
    DTF_TRY(results.status());
    return nameFetches(*entry, *results, selection);
  }

  void report(const proto::Entry &entry) const {
    std::string text = strJoin(entry.remarks(), "");
    if (flags.logsPlacement)
      for (const proto::PlacedNode &node : entry.placement())
        text += strCat(node.name(), ": (", node.op(), "): ", node.device(), "\n");
    std::cerr << text;
  }

  static Status print(const std::vector<NamedTensor> &fetches) {
    std::string text;
    for (const auto &[name, value] : fetches)
      text += strCat(name, " = ", formatTensor(value), "\n");
    return writeFile("-", text);
  }

  Status write(std::vector<NamedTensor> fetches) const {
    std::set<std::string> names;
    std::erase_if(fetches,
                  [&](const NamedTensor &fetch) { return !names.insert(fetch.name).second; });
    for (const auto &[name, value] : fetches)
      if (value.type() == ElementType::String &&
          std::ranges::any_of(value.values<std::string>(),
                              [](const std::string &text) { return text.ends_with('\0'); }))
        std::cerr << "dtf-run: warning: NumPy drops the trailing NULs of strings in '" << name
                  << "'\n";
    DTF_ASSIGN(std::string bytes, encodeNpz(fetches));
    return writeFile(flags.output, bytes);
  }

  RunFlags &flags;
  ProgramFile program;
  bool startsAllTasks = false;
  std::optional<TemporaryFolder> folder;
  std::vector<Process> children;
  std::unique_ptr<Task> task;
  std::unique_ptr<Session> session;
};

} // namespace

int runCommand(int argc, const char *const *argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Flags flags("dtf-run", kUsage, kExamples);
  RunFlags given;
  given.addTo(flags);
  if (std::optional<int> status = flags.parse(argc, argv, given.program))
    return *status;
  if (std::string problem = given.check(); !problem.empty())
    return flags.reject(problem);
  const char *insecure = std::getenv("DTF_INSECURE");
  given.task.insecure |= insecure && std::string_view(insecure) == "1";
  given.run.notify = [](const std::string &text) { std::cerr << "dtf-run: " + text + "\n"; };
  return flags.finish(given.serves ? serve(given) : ProgramRun(given).run());
}

} // namespace dtf
