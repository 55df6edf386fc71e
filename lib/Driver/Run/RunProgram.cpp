// Opens a session, prepares the state, takes the steps and hands over the results.

#include "Feeder.h"
#include "LoadedProgram.h"
#include "LocalCluster.h"
#include "Modes.h"
#include "Prediction.h"
#include "Profiler.h"
#include "Results.h"
#include "Terminal.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/ProgramState.h"
#include "dtf/Training/Restore.h"

#include <iostream>

namespace dtf {
namespace {

constexpr uint64_t kBenchmarkSteps = 100;

using Runnable = LoadedProgram::Runnable;

class ProgramRun {
public:
  ProgramRun(RunFlags &flags, StopSignals &signals)
      : flags(flags), signals(signals), hasCountOfSteps(flags.training.steps || flags.benchmarks) {
    if (!flags.training.stopAtStep && !flags.training.steps)
      flags.training.steps = flags.benchmarks ? kBenchmarkSteps : 1;
  }

  Status run(const std::optional<Cluster> &cluster, const std::optional<TaskId> &id) {
    Status outcome = runAndDeliver(cluster, id);
    return flags.reportOnGpus(task.get(), outcome);
  }

private:
  Status runAndDeliver(const std::optional<Cluster> &cluster, const std::optional<TaskId> &id) {
    // The other tasks of a job wait for this one, and should hear of any failure.
    bool joinsOthers = id && flags.isSupervised();
    if (joinsOthers)
      DTF_TRY(openSession(cluster, id));
    Status prepared = prepare(cluster, id);
    if (!prepared.ok() && joinsOthers)
      reportFailure(StateClient(*session, flags.space, flags.run), prepared);
    DTF_TRY(prepared);

    std::stop_source stop = signals.takeCharge();
    flags.training.stop = stop.get_token();
    children.watchWorkers(stop);
    // A bundle may be synchronous without the flag.
    bool supervises = flags.isSupervised() || main.entry().quorum() > 0;
    Result<std::optional<Values>> results = supervises ? train() : runAlone();
    progress.reset();
    // A worker that has failed is why the others were stopped.
    if (!results.ok() && stop.stop_requested() && !signals.exitStatus())
      if (Status failure = children.awaitWorkers(); !failure.ok())
        return Status(failure.code(), failure.message(), ", so the job was ",
                      results.status().message());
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

  Status prepare(const std::optional<Cluster> &cluster, const std::optional<TaskId> &id) {
    DTF_ASSIGN(ProgramFile file, readProgram(flags.program));
    DTF_ASSIGN(std::vector<FeedSource> sources, flags.selection.readFeeds());
    DTF_TRY(flags.inputFiles().add(file).check({flags.output, flags.trace, flags.gpuReport}));
    if (flags.benchmarks || !flags.trace.empty())
      profiler.emplace(flags.training.stopAtStep ? std::nullopt : flags.training.steps);
    if (!session)
      DTF_TRY(openSession(cluster, id));
    DTF_TRY(compile(std::move(file), sources));
    if (main.entry().carries_state() && flags.isSupervised())
      return invalidArgument("a job cannot run an entry with --carry, since checkpoints do not ",
                             "hold carried state");
    return checkSynchronous();
  }

  /// An entry that does not meet the other replicas would train asynchronously.
  Status checkSynchronous() const {
    size_t workers = workersOf(session->cluster()).size();
    size_t quorum = workers - std::min<size_t>(flags.replicas.backups, workers);
    const proto::Entry &entry = main.entry();
    if (!flags.replicas.isSynchronous || workers == 1 || entry.quorum() == quorum ||
        !changesState(entry))
      return {};
    if (program->isCompiledAhead())
      return invalidArgument("the bundle's entry '", entry.name(), "' was compiled for ",
                             entry.quorum(), " synchronous workers, but the flags ask for ", quorum,
                             "; pass dtf-compile the same --sync-replicas and --backup-workers");
    return invalidArgument("--sync-replicas needs a step that trains variables, but entry '",
                           entry.name(), "' changes the state in another way");
  }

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
    predicts =
        flags.batchSize && !hasCountOfSteps && !flags.isSupervised() && !changesState(main.entry());
    DTF_ASSIGN(feeder, Feeder::create(main.entry(), sources, batchOrder()));
    DTF_TRY(nameShown(Values(main.entry().fetches_size())).status());

    for (const Runnable &other : program->companionsOf(main)) {
      const std::string &name = other.entry().name();
      entries.push_back(&other.entry());
      if (isHelperEntry(name) && name != main.entry().name())
        helpers[name] = other;
    }
    state = stateOf(main.entry(), entries);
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
    if (predicts)
      return BatchOrder{.batchSize = *flags.batchSize};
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

  std::set<std::string> keysOfInitializers() const {
    std::vector<const proto::Entry *> all;
    for (const Runnable &initializer : initializers)
      all.push_back(&initializer.entry());
    return keysNamedBy(all);
  }

  std::set<std::string> keysOfLocalInitializer() const {
    auto found = helpers.find(std::string(kLocalInitEntry));
    return found == helpers.end() ? std::set<std::string>()
                                  : keysNamedBy(std::array{&found->second.entry()});
  }

  Status initialize(const RunOptions &options) {
    // A bundle is what gets shipped, and looks like a finished model.
    const proto::Entry &entry = main.entry();
    if (program->isCompiledAhead() && !entry.trained_by().empty() && flags.initializers.empty())
      return Status(StatusCode::FailedPrecondition, "entry '", entry.name(),
                    "' reads variables that '", entry.trained_by(),
                    "' trains, but the bundle has no trained values; pass --restore with a ",
                    "checkpoint to dtf-compile or to this run, or --init=", kInitEntry,
                    " to use the initial ones");
    for (Runnable &initializer : initializers)
      DTF_TRY(runWithoutFeeds(initializer, options));
    return {};
  }

  Result<Values> takeSteps(uint64_t first, const RunOptions &options) {
    DTF_ASSIGN(Values feeds, feeder->feedsFor(first));
    return runMain(feeds, options);
  }

  /// If the entry carries state, all steps are one sequence, which ends with the session.
  Result<Values> runMain(const Values &feeds, RunOptions options) {
    options.sequence = main.entry().carries_state() ? 1 : 0;
    if (options.sequence)
      options.position = std::exchange(numSteps, numSteps + options.steps);
    if (profiler)
      return profiler->observe(options,
                               [&](const RunOptions &given) { return main.run(feeds, given); });
    return main.run(feeds, options);
  }

  /// Workers take turns at the rows of one sequence.
  std::map<std::string, std::string> dataTerms() const {
    if (!flags.batchSize)
      return {{"--batch-size", "none"}};
    return {{"--batch-size", strCat(*flags.batchSize)},
            {"--shuffle and --shuffle-seed", flags.shuffles ? strCat(flags.shuffleSeed) : "false"},
            {"the rows of data", strCat(feeder->numRows())}};
  }

  Result<std::optional<Values>> train() {
    TrainingProgram job{.entry = &main.entry(),
                        .state = state,
                        .named = keysNamedBy(entries),
                        .initialized = keysOfInitializers(),
                        .initializedLocally = keysOfLocalInitializer(),
                        .terms = dataTerms(),
                        .initialize = std::bind_front(&ProgramRun::initialize, this),
                        .initializeLocal = helper(kLocalInitEntry)};
    for (const auto &[name, entry] : helpers)
      if (name.starts_with(kBackgroundPrefix))
        job.background.push_back({helper(name), helper(strCat(kAfterPrefix, name))});
    job.step = [this](const RunOptions &options) {
      return takeSteps(options.firstStep.value_or(0), options);
    };

    SupervisorOptions options = flags.training;
    using Others = SupervisorOptions::Others;
    if (startsAllTasks && flags.onEachWorker)
      options.others = Others::Started;
    else if (!startsAllTasks && flags.connect.empty())
      options.others = Others::Expected;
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
    RestoreOptions restoring{flags.training.restore, flags.training.overwrites};
    restoring.initializedLocally = keysOfLocalInitializer();
    bool initializes = initializesItself() || !flags.initializers.empty();
    if (initializes) {
      restoring.initialize = [&] { return initialize(options); };
      restoring.initialized = keysOfInitializers();
    }
    DTF_ASSIGN(std::optional<uint64_t> firstStep, restore(client, main.entry(), wanted, restoring));
    if (TrainingProgram::Action local = helper(kLocalInitEntry); local && (restores || initializes))
      DTF_TRY(local(options));
    if (flags.benchmarks)
      takePeaks();
    DTF_ASSIGN(Values results, predicts ? predict(options) : stepFrom(firstStep, options));
    return std::optional(std::move(results));
  }

  Result<Values> predict(const RunOptions &options) {
    return predictAllRows(
        main.entry(), *feeder, *flags.batchSize,
        [&](const Values &feeds) -> Result<Values> {
          if (options.stop.stop_requested())
            return Status(StatusCode::Cancelled, "the run was stopped");
          return runMain(feeds, options);
        },
        [&](int64_t done, int64_t total, const Values &fetches) {
          if (total > 1 && showsProgress())
            showProgress(done, total, fetches);
        });
  }

  /// The caller's task runs the loop, as far as nothing has to happen here between steps.
  Result<Values> stepFrom(std::optional<uint64_t> firstStep, RunOptions options) {
    uint64_t total = flags.training.steps.value_or(1);
    bool shows = total > 1 && showsProgress();
    bool stopsAtEach = feeder->changesEachStep() || profiler;
    uint64_t atOnce = stopsAtEach || shows ? 1 : total;
    Values results;
    for (uint64_t done = 0; done < total; done += options.steps) {
      if (options.stop.stop_requested())
        return Status(StatusCode::Cancelled, "the run was stopped");
      options.steps = std::min(atOnce, total - done);
      options.firstStep = firstStep ? std::optional(*firstStep + done) : std::nullopt;
      auto start = Clock::now();
      DTF_ASSIGN(results, takeSteps(firstStep.value_or(0) + done, options));
      if (!stopsAtEach && Clock::now() - start < ProgressLine::kInterval / 2)
        atOnce *= 2;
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
  const bool hasCountOfSteps;
  /// Whether it goes through all rows of its feeds once.
  bool predicts = false;
  bool startsAllTasks = false;
  uint64_t numSteps = 0;
  LocalCluster children;
  std::unique_ptr<Task> task;
  std::unique_ptr<Session> session;

  std::optional<LoadedProgram> program;
  Runnable main;
  std::vector<const proto::Entry *> entries;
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
  return ProgramRun(flags, signals).run(cluster, id);
}

} // namespace dtf
