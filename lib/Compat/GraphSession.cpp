#include "GraphSession.h"

#include "CheckpointAudit.h"
#include "QueueRanks.h"
#include "StandIns.h"
#include "StepTrace.h"

#include "dtf/Support/FileLog.h"
#include "dtf/Support/OutOfMemory.h"

#include <numeric>

namespace dtf {

struct GraphSession::LoadedStep {
  LoadedStep(Session &session, Session::EntryHandle handle, CompiledGraph compiled,
             master::CallableOptions step)
      : session(session), handle(handle), step(std::move(step)), inputs(std::move(compiled.inputs)),
        isAudited(usesCheckpoints(compiled.bundle.entries(0))) {}
  LoadedStep(const LoadedStep &) = delete;
  ~LoadedStep() { session.unload(handle); }

  Session &session;
  const Session::EntryHandle handle;
  const master::CallableOptions step;
  const std::string inputs;
  const bool isAudited;
  mutable std::atomic<bool> hasSucceeded = false;
};

namespace {

/// Stops when the session closes or the caller leaves.
class EitherStop {
public:
  EitherStop(const std::stop_token &first, const std::stop_token &second)
      : onFirst(first, Relay{source}), onSecond(second, Relay{source}) {}
  std::stop_token token() const { return source.get_token(); }

private:
  struct Relay {
    void operator()() const { source.request_stop(); }
    std::stop_source &source;
  };

  std::stop_source source;
  std::stop_callback<Relay> onFirst, onSecond;
};

} // namespace

/// TensorFlow's client makes a step's timeout the deadline of its call, which no server can move.
/// But TensorFlow 2 repeats a call that is unavailable, with a new deadline, if it hears so in
/// time.
static Clock::time_point lastMomentToAnswer(const Caller &caller) {
  return caller.deadline -
         std::min<Clock::duration>((caller.deadline - Clock::now()) / 5, std::chrono::seconds(1));
}

/// python/dtf/_timeouts.py subtracts a timeout from this, so that the client sets no deadline, and
/// the time counts only from the step's start.
static constexpr int64_t kDeferredTimeouts = -(int64_t{1} << 62);

static double timeoutSecondsOf(const master::RunOptions &options, const master::Config &config) {
  int64_t milliseconds = options.timeout_in_ms();
  if (milliseconds < kDeferredTimeouts)
    milliseconds = kDeferredTimeouts - milliseconds;
  return 1e-3 *
         static_cast<double>(milliseconds > 0 ? milliseconds : config.operation_timeout_in_ms());
}

/// As in TensorFlow, a session that brings its own cluster is isolated unless it asks not to be.
static bool isIsolated(const master::Config &config) {
  return config.isolate_session_state() ||
         (!config.cluster().jobs().empty() && !config.experimental().shares_state());
}

/// The same names in another order are the same step, and are compiled once.
static master::CallableOptions inOrder(const master::CallableOptions &step, Values &feeds) {
  master::CallableOptions ordered;
  std::vector<int> positions(feeds.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::sort(positions, {},
                    [&](int position) -> const std::string & { return step.feeds(position); });
  Values given = std::exchange(feeds, {});
  for (int position : positions) {
    ordered.add_feeds(step.feeds(position));
    feeds.push_back(std::move(given[position]));
  }
  for (std::string_view name :
       std::set<std::string_view>(step.fetches().begin(), step.fetches().end()))
    ordered.add_fetches(name.data(), name.size());
  for (std::string_view name :
       std::set<std::string_view>(step.targets().begin(), step.targets().end()))
    ordered.add_targets(name.data(), name.size());
  *ordered.mutable_run_options() = step.run_options();
  return ordered;
}

/// All that tells steps apart, but for their fetches.
static std::string familyOf(const master::CallableOptions &step, const Values &feeds) {
  std::string key;
  for (const auto *names : {&step.feeds(), &step.targets()}) {
    for (const std::string &name : *names)
      key.append(name).push_back('\n');
    key.push_back('\0');
  }
  for (const Tensor &feed : feeds)
    key.push_back(static_cast<char>(feed.rank()));
  return key;
}

Result<Cluster> filterTasks(const Cluster &cluster, const TaskId &own,
                            const google::protobuf::RepeatedPtrField<std::string> &filters) {
  Cluster kept;
  for (const TaskSpec &task : cluster.tasks()) {
    bool isCovered = filters.empty() || task.id == own;
    for (const std::string &filter : filters) {
      DTF_ASSIGN(DeviceName name, DeviceName::parse(filter).within("a device filter"));
      isCovered |= name.agreesWith({task.id.job, 0, task.id.index});
    }
    if (isCovered)
      DTF_TRY(kept.addTask(task));
  }
  return kept;
}

GraphSession::GraphSession(const MasterOptions &options, std::unique_ptr<Session> session,
                           Cluster visible, master::Config config)
    : options(options), session(std::move(session)), visible(std::move(visible)),
      config(std::move(config)),
      space(isIsolated(this->config) ? strCat("session ", uniqueNumber()) : "") {}

GraphSession::~GraphSession() {
  close();
  compiled.clear();
  proto::Question question;
  question.set_name_space(space);
  question.mutable_reset();
  if (!space.empty())
    for (const TaskSpec &task : visible.tasks())
      std::ignore = session->ask(task.id, question, {}, {.peerTimeoutSeconds = 0});
}

Result<int64_t> GraphSession::extend(const std::string &nodes, int64_t fromVersion) {
  std::scoped_lock lock(mutex);
  if (fromVersion != version)
    return Status(StatusCode::Aborted, "the graph is at version ", version,
                  ", but the client extends version ", fromVersion);
  DTF_TRY(graph.add(nodes));
  return ++version;
}

Result<GraphSession::Outcome> GraphSession::run(const master::CallableOptions &step, Values feeds,
                                                const Caller &caller,
                                                absl::FunctionRef<Status()> mayStart) {
  if (std::cmp_not_equal(feeds.size(), step.feeds_size()))
    return invalidArgument("the callable takes ", step.feeds_size(), " feeds, but got ",
                           feeds.size());
  if (step.fetches().empty() && step.targets().empty())
    return Outcome();
  master::CallableOptions ordered = inOrder(step, feeds);
  DTF_ASSIGN(StepPointer loaded, prepare(ordered, feeds, caller));
  DTF_TRY(mayStart());
  DTF_ASSIGN(Outcome outcome, execute(*loaded, ordered, std::move(feeds), caller));
  Values fetched = std::exchange(outcome.fetches, {});
  const auto &names = loaded->step.fetches();
  loaded->hasSucceeded = true;
  for (const std::string &name : step.fetches())
    outcome.fetches.push_back(
        fetched[std::lower_bound(names.begin(), names.end(), name) - names.begin()]);
  return outcome;
}

Result<GraphSession::StepPointer> GraphSession::prepare(const master::CallableOptions &step,
                                                        const Values &feeds, const Caller &caller) {
  std::string key = familyOf(step, feeds);
  for (const std::string &name : step.fetches())
    key.append(name).push_back('\n');

  std::unique_lock lock(mutex);
  Compiled &entry = compiled[key];
  lock.unlock();
  std::scoped_lock once(entry.mutex);
  if (StepPointer other = entry.loaded ? nullptr : useStandIn(entry, step, feeds))
    return other;
  if (!entry.loaded || !areFilesUnchanged(entry.loaded->inputs)) {
    DTF_TRY(learnQueueRanks(step, caller));
    DTF_ASSIGN(entry.loaded, compile(step, feeds, caller));
  }
  return entry.loaded;
}

GraphSession::StepPointer GraphSession::useStandIn(Compiled &entry,
                                                   const master::CallableOptions &step,
                                                   const Values &feeds) {
  // About as long as a step takes to compile. A script that ends before that is better off without.
  constexpr double patienceSeconds = 2;
  constexpr int leastRuns = 10;
  if (step.run_options().trace_level() > 0)
    return nullptr;
  if (!entry.standIn) {
    std::scoped_lock lock(mutex);
    auto [first, last] = families.equal_range(familyOf(step, feeds));
    for (; first != last && !entry.standIn; ++first)
      if (StepPointer other = first->second.lock();
          other && other->hasSucceeded && mayStandIn(graph.withoutLibrary(), other->step, step))
        entry.standIn = other;
    entry.standsInSince = Clock::now();
  }
  if (!entry.standIn || !areFilesUnchanged(entry.standIn->inputs))
    return nullptr;
  if (!entry.compiler.joinable() && ++entry.standInRuns >= leastRuns &&
      secondsSince(entry.standsInSince) > patienceSeconds)
    entry.compiler = std::jthread([this, &entry, step, feeds] {
      Caller nobody{.deadline = Clock::time_point::max()};
      Result<StepPointer> own = orOutOfMemory([&] { return compile(step, feeds, nobody); });
      if (std::scoped_lock once(entry.mutex); own.ok())
        entry.loaded = *own;
    });
  return entry.standIn;
}

Status GraphSession::learnQueueRanks(const master::CallableOptions &step, const Caller &caller) {
  std::unique_lock lock(mutex);
  DTF_ASSIGN(std::vector<RankProbe> probes, addRankProbes(graph, step));
  for (const RankProbe &probe : probes) {
    lock.unlock();
    DTF_ASSIGN(StepPointer loaded, prepare(probe.step, {}, caller));
    DTF_ASSIGN(Outcome outcome, execute(*loaded, probe.step, {}, caller));
    lock.lock();
    noteRanks(graph, probe, outcome.fetches.front());
  }
  return {};
}

Result<GraphSession::StepPointer> GraphSession::compile(const master::CallableOptions &step,
                                                        const Values &feeds, const Caller &caller) {
  EitherStop stop(closing.get_token(), caller.stop);
  GraphRequest request{.fetches = {step.fetches().begin(), step.fetches().end()},
                       .targets = {step.targets().begin(), step.targets().end()},
                       .allowsSoftPlacement = config.allow_soft_placement(),
                       .cluster = visible,
                       .session = session.get(),
                       .stop = stop.token(),
                       .deadline = lastMomentToAnswer(caller)};
  for (const Tensor &feed : feeds)
    request.feeds.emplace_back(step.feeds(static_cast<int>(request.feeds.size())), feed.rank());
  std::unique_lock lock(mutex);
  DTF_ASSIGN(request.graph, graph.serializeFor(step));
  lock.unlock();

  Result<CompiledGraph> made = options.compile(request);
  if (made.status().code() == StatusCode::Cancelled) {
    if (request.stop.stop_requested())
      return Status(StatusCode::Cancelled, "the session was closed");
    caller.awaitsCompiler = true;
    return Status(StatusCode::Unavailable,
                  "the step has not started, since it is still being compiled; run it again");
  }
  DTF_TRY(made.status());
  const proto::Entry &program = made->bundle.entries(0);
  if (std::cmp_greater(program.feeds_size(), feeds.size()))
    return invalidArgument("you must feed a value for the placeholder '",
                           program.feeds(static_cast<int>(feeds.size())).name(), "'");
  if (config.log_device_placement() && options.notify)
    for (const proto::PlacedNode &node : program.placement())
      options.notify(strCat(node.name(), ": (", node.op(), "): ", node.device()));
  DTF_ASSIGN(Session::EntryHandle handle, session->load(made->bundle, space));
  auto loaded = std::make_shared<const LoadedStep>(*session, handle, std::move(*made), step);
  lock.lock();
  families.emplace(familyOf(step, feeds), loaded);
  return loaded;
}

Result<GraphSession::Outcome> GraphSession::execute(const LoadedStep &loaded,
                                                    const master::CallableOptions &step,
                                                    Values feeds, const Caller &caller) {
  EitherStop stop(closing.get_token(), caller.stop);
  if (stop.token().stop_requested())
    return Status(StatusCode::Cancelled, "the session was closed");
  // TensorFlow's recovery waits for the error of a restart, and takes an uninitialized variable for
  // the user's fault.
  RunOptions given{.timeoutSeconds = timeoutSecondsOf(step.run_options(), config),
                   .peerTimeoutSeconds = options.peerTimeoutSeconds,
                   .notify = options.notify,
                   .stop = stop.token(),
                   .abortsAfterRestart = true};
  given.wantsSpans = step.run_options().trace_level() > 0;
  // Notes may still come after the step has failed.
  auto audit = loaded.isAudited ? std::make_shared<CheckpointAudit>() : nullptr;
  auto trace = given.wantsSpans ? std::make_shared<StepTrace>() : nullptr;
  if (audit || trace)
    given.onNotes = [audit, trace](const proto::Notes &notes) {
      if (audit)
        audit->add(notes);
      if (trace)
        trace->add(notes);
    };
  Outcome outcome;
  DTF_ASSIGN(outcome.fetches, session->run(loaded.handle, std::move(feeds), given));
  if (audit)
    DTF_TRY(audit->check(caller.peer, options.sharedFolders));
  if (trace) {
    std::scoped_lock lock(mutex);
    outcome.metadata = trace->describe(graph.withoutLibrary(), step);
  }
  return outcome;
}

int64_t GraphSession::keep(master::CallableOptions callable) {
  std::scoped_lock lock(mutex);
  callables[nextCallable] = std::make_shared<master::CallableOptions>(std::move(callable));
  return nextCallable++;
}

Result<std::shared_ptr<const master::CallableOptions>> GraphSession::find(int64_t callable) {
  std::scoped_lock lock(mutex);
  if (auto found = callables.find(callable); found != callables.end())
    return found->second;
  return invalidArgument("the session has no callable ", callable);
}

void GraphSession::release(int64_t callable) {
  std::scoped_lock lock(mutex);
  callables.erase(callable);
}

} // namespace dtf
