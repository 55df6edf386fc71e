// Opens a session, prepares the state, takes the steps and hands over the results.

#include "Feeder.h"
#include "LoadedProgram.h"
#include "LocalCluster.h"
#include "Modes.h"
#include "Profiler.h"
#include "Results.h"
#include "Terminal.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/Restore.h"
#include "dtf/Training/SavedState.h"

#include <iostream>

namespace dtf {
namespace {

constexpr uint64_t kBenchmarkSteps = 100;

using Runnable = LoadedProgram::Runnable;

class ProgramRun {
public:
  ProgramRun(RunFlags &flags, StopSignals &signals) : flags(flags), signals(signals) {}

  Status run(const std::optional<Cluster> &cluster, const std::optional<TaskId> &id) {
    DTF_ASSIGN(ProgramFile file, readProgram(flags.program));
    DTF_ASSIGN(std::vector<FeedSource> sources, flags.selection.readFeeds());
    DTF_TRY(flags.inputFiles().add(file).check({flags.output, flags.trace}));
    if (flags.benchmarks || !flags.trace.empty())
      profiler.emplace(flags.training.stopAtStep ? std::nullopt : flags.training.steps);
    DTF_TRY(openSession(cluster, id));
    DTF_TRY(compile(std::move(file), sources));

    std::stop_source stop = signals.takeCharge();
    flags.training.stop = stop.get_token();
    children.watchWorkers(stop);
    // A bundle may be synchronous without the flag.
    bool supervises = flags.isSupervised() || main.entry().quorum() > 0;
    Result<std::optional<Values>> results = supervises ? train() : runAlone();
    progress.reset();
    DTF_TRY(results.status());
    DTF_TRY(children.awaitWorkers());
    if (flags.benchmarks)
      std::cerr << profiler->report() << takePeaks();
    if (!flags.trace.empty())
      DTF_TRY(writeFile(flags.trace, profiler->timeline()));
    if (*results)
      return deliver(nameFetches(main.entry(), **results, flags.selection), flags.output);
    if (!flags.isQuiet)
      tell("no step was taken, so there are no results");
    return {};
  }

private:
  Status openSession(const std::optional<Cluster> &cluster, const std::optional<TaskId> &id) {
    if (!flags.connect.empty()) {
      DTF_ASSIGN(session, Session::connect(flags.connect, flags.run, flags.task.links));
      return {};
    }
    startsAllTasks = !id;
    if (cluster) {
      flags.task.cluster = *cluster;
      flags.task.id = id.value_or(cluster->defaultCaller());
      flags.onEachWorker |= startsAllTasks && flags.replicas.isSynchronous;
      if (startsAllTasks)
        DTF_TRY(children.start(flags));
      flags.adoptCaps(flags.task);
    }
    DTF_ASSIGN(task, Task::start(flags.task));
    session = task->openSession();
    return {};
  }

  /// Tasks that this run has started hold no state yet.
  bool initializesItself() const {
    return startsAllTasks && flags.initializers.empty() && flags.training.restore.empty();
  }

  Status compile(ProgramFile file, const std::vector<FeedSource> &sources) {
    program.emplace(std::move(file), *session, flags);
    DTF_ASSIGN(main, program->selectMain(sources,
                                         initializesItself() ||
                                             (flags.isSupervised() && flags.initializers.empty())));
    DTF_ASSIGN(feeder, Feeder::create(main.entry(), sources, batchOrder()));
    DTF_TRY(nameShown(Values(main.entry().fetches_size())).status());

    std::vector<const proto::Entry *> all;
    for (const Runnable &other : program->companionsOf(main)) {
      const std::string &name = other.entry().name();
      all.push_back(&other.entry());
      if (isHelperEntry(name) && name != main.entry().name())
        helpers[name] = other;
    }
    state = stateOf(main.entry(), all);
    if (auto init = helpers.find(std::string(kInitEntry));
        init != helpers.end() && flags.initializers.empty())
      initializers.push_back(init->second);
    for (const std::string &name : flags.initializers) {
      DTF_ASSIGN(initializers.emplace_back(), program->selectInitializer(name));
    }
    return {};
  }

  std::optional<BatchOrder> batchOrder() const {
    if (!flags.batchSize)
      return std::nullopt;
    BatchOrder order{.batchSize = *flags.batchSize,
                     .seed = flags.shuffles ? std::optional(flags.shuffleSeed) : std::nullopt};
    std::vector<TaskId> workers = workersOf(session->cluster());
    auto own = std::ranges::find(workers, session->task());
    if (own != workers.end() && (!startsAllTasks || flags.onEachWorker)) {
      order.worker = own - workers.begin();
      order.numWorkers = std::ssize(workers);
    }
    return order;
  }

  static Status runWithoutFeeds(Runnable &entry, const RunOptions &options) {
    DTF_TRY(Feeder::create(entry.entry(), {}).status());
    return entry.run({}, options).status();
  }

  /// Null if the program has no such entry.
  TrainingProgram::Action helper(std::string_view name) {
    auto found = helpers.find(std::string(name));
    if (found == helpers.end())
      return nullptr;
    return [&entry = found->second](const RunOptions &options) {
      return runWithoutFeeds(entry, options);
    };
  }

  Status initialize(const RunOptions &options) {
    for (Runnable &initializer : initializers)
      DTF_TRY(runWithoutFeeds(initializer, options));
    return {};
  }

  Result<Values> takeSteps(uint64_t first, const RunOptions &options) {
    DTF_ASSIGN(Values feeds, feeder->feedsFor(first));
    if (profiler)
      return profiler->observe(options,
                               [&](const RunOptions &given) { return main.run(feeds, given); });
    return main.run(feeds, options);
  }

  Result<std::optional<Values>> train() {
    TrainingProgram job{&main.entry(), state,
                        [this](const RunOptions &options) { return initialize(options); },
                        helper(kLocalInitEntry)};
    for (const auto &[name, entry] : helpers)
      if (name.starts_with(kBackgroundPrefix))
        job.background.push_back({helper(name), helper(strCat(kAfterPrefix, name))});
    job.step = [this](const RunOptions &options) {
      return takeSteps(options.firstStep.value_or(0), options);
    };

    SupervisorOptions options = flags.training;
    options.expectsAllWorkers = startsAllTasks && flags.onEachWorker;
    if (options.restore.empty())
      options.restore = main.entry().checkpoint();
    if (showsProgress())
      options.onStep = std::bind_front(&ProgramRun::showProgress, this);
    return supervise(StateClient(*session, flags.space, flags.run), job, options);
  }

  Result<std::optional<Values>> runAlone() {
    RunOptions options = flags.run;
    options.stop = flags.training.stop;
    std::vector<proto::State> wanted = state;
    // Nothing else will run on tasks that end with this run.
    if (startsAllTasks || flags.training.restore.empty())
      std::erase_if(wanted, [](const proto::State &each) { return !each.is_used(); });
    StateClient client(*session, flags.space, options);
    bool restores = !flags.training.restore.empty() || !main.entry().checkpoint().empty();
    DTF_ASSIGN(
        std::optional<uint64_t> firstStep,
        restore(client, main.entry(), wanted, flags.training.restore, flags.training.overwrites));
    bool initializes = initializesItself() || !flags.initializers.empty();
    if (initializes)
      DTF_TRY(initialize(options));
    if (TrainingProgram::Action local = helper(kLocalInitEntry); local && (restores || initializes))
      DTF_TRY(local(options));
    if (flags.benchmarks)
      takePeaks();
    DTF_ASSIGN(Values results, stepFrom(firstStep, options));
    return std::optional(std::move(results));
  }

  /// The caller's task runs the loop, as far as nothing has to happen here between steps.
  Result<Values> stepFrom(std::optional<uint64_t> firstStep, RunOptions options) {
    uint64_t total = flags.training.steps.value_or(1);
    bool shows = total > 1 && showsProgress();
    bool stopsAtEach = feeder->changesEachStep() || profiler;
    uint64_t stretch = stopsAtEach || shows ? 1 : total;
    Values results;
    for (uint64_t done = 0; done < total; done += options.steps) {
      if (options.stop.stop_requested())
        return Status(StatusCode::Cancelled, "the run was stopped");
      options.steps = std::min(stretch, total - done);
      options.firstStep = firstStep ? std::optional(*firstStep + done) : std::nullopt;
      auto start = Clock::now();
      DTF_ASSIGN(results, takeSteps(firstStep.value_or(0) + done, options));
      if (!stopsAtEach && Clock::now() - start < ProgressLine::kInterval / 2)
        stretch *= 2;
      if (shows)
        showProgress(static_cast<int64_t>(done + options.steps), total, results);
    }
    return results;
  }

  std::string takePeaks() const {
    // After a job, some of its tasks may have ended.
    RunOptions patience = flags.run;
    patience.peerTimeoutSeconds = std::min(patience.peerTimeoutSeconds, 1.0);
    return Profiler::takePeaks(StateClient(*session, flags.space, patience), main.entry());
  }

  bool showsProgress() const { return !flags.isQuiet && ProgressLine::isPossible(); }

  Result<std::vector<NamedTensor>> nameShown(const Values &results) const {
    std::vector<NamedTensor> all = nameFetches(main.entry(), results, {});
    if (flags.shown.empty()) {
      std::erase_if(all, [](const NamedTensor &fetch) { return fetch.value.size() != 1; });
      return all;
    }
    std::vector<NamedTensor> shown;
    for (const std::string &name : flags.shown) {
      auto found = std::ranges::find_if(
          all, [&](const NamedTensor &fetch) { return isSameTensorName(fetch.name, name); });
      if (found == all.end())
        return Status(StatusCode::NotFound, "cannot show '", name,
                      "', since the run does not fetch it");
      shown.push_back(*found);
    }
    return shown;
  }

  void showProgress(int64_t position, std::optional<int64_t> end, const Values &results) {
    if (!progress)
      progress.emplace();
    if (progress->isDue())
      progress->show(position, end, *nameShown(results));
  }

  RunFlags &flags;
  StopSignals &signals;
  bool startsAllTasks = false;
  LocalCluster children;
  std::unique_ptr<Task> task;
  std::unique_ptr<Session> session;

  std::optional<LoadedProgram> program;
  Runnable main;
  std::vector<Runnable> initializers;
  std::map<std::string, Runnable> helpers;
  std::vector<proto::State> state;
  std::optional<Feeder> feeder;
  std::optional<ProgressLine> progress;
  std::optional<Profiler> profiler;
};

} // namespace

Status runProgram(RunFlags &flags, StopSignals &signals) {
  DTF_ASSIGN(std::optional<Cluster> cluster,
             flags.connect.empty() ? flags.cluster.readCluster() : std::optional<Cluster>());
  DTF_ASSIGN(std::optional<TaskId> id,
             cluster ? flags.cluster.findTask(*cluster) : std::optional<TaskId>());
  // So every task of a supervised job can have the same command.
  if (id && id->job == "ps" && flags.isSupervised()) {
    flags.endsWithJob = true;
    return serve(flags, signals);
  }
  if (!flags.training.stopAtStep && !flags.training.steps)
    flags.training.steps = flags.benchmarks ? kBenchmarkSteps : 1;
  return ProgramRun(flags, signals).run(cluster, id);
}

} // namespace dtf
