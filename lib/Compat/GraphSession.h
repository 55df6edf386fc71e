#ifndef DTF_COMPAT_GRAPHSESSION_H
#define DTF_COMPAT_GRAPHSESSION_H

#include "CanonicalGraph.h"

#include "dtf/Compat/Master.h"

namespace dtf {

/// The tasks that any of TensorFlow's device filters covers, and always `own`.
Result<Cluster> filterTasks(const Cluster &cluster, const TaskId &own,
                            const google::protobuf::RepeatedPtrField<std::string> &filters);

/// The client, during one of its calls.
struct Caller {
  /// As in `ForeignCall`.
  std::string peer;
  std::stop_token stop;
  Clock::time_point deadline;
  /// Set when its step fails without starting, since the compiler needs longer than it waits.
  mutable bool awaitsCompiler = false;
};

/// One `tf.Session`: a graph that grows, and what has been compiled from it. Threads may share one.
class GraphSession {
public:
  struct Outcome {
    Values fetches;
    /// If the step was traced.
    std::optional<master::RunMetadata> metadata;
  };

  GraphSession(const MasterOptions &options, std::unique_ptr<Session> session, Cluster visible,
               master::Config config);
  GraphSession(const GraphSession &) = delete;
  ~GraphSession();

  const Cluster &cluster() const { return visible; }
  Session &client() { return *session; }
  /// For the nodes that the session begins with.
  Status addNodes(const std::string &nodes) { return graph.add(nodes); }
  /// Returns the new version.
  Result<int64_t> extend(const std::string &nodes, int64_t fromVersion);
  /// Compiles the step if need be, and runs it unless `mayStart` then fails.
  Result<Outcome> run(const master::CallableOptions &step, Values feeds, const Caller &caller,
                      absl::FunctionRef<Status()> mayStart);
  /// Cancels what runs, now and later.
  void close() { closing.request_stop(); }

  int64_t keep(master::CallableOptions callable);
  Result<std::shared_ptr<const master::CallableOptions>> find(int64_t callable);
  void release(int64_t callable);

private:
  /// A step that is loaded for as long as this lives.
  struct LoadedStep;
  using StepPointer = std::shared_ptr<const LoadedStep>;
  struct Compiled {
    /// Held while it is compiled, so that happens once.
    std::mutex mutex;
    StepPointer loaded;
    /// Runs in its place until it is compiled.
    StepPointer standIn;
    Clock::time_point standsInSince;
    int standInRuns = 0;
    std::jthread compiler;
  };

  /// Compiles a step, unless it has been and the files that went into it are still the same.
  Result<StepPointer> prepare(const master::CallableOptions &step, const Values &feeds,
                              const Caller &caller);
  /// Null if no step that has run can stand in. Requires the entry's mutex.
  StepPointer useStandIn(Compiled &entry, const master::CallableOptions &step, const Values &feeds);
  Result<Outcome> execute(const LoadedStep &loaded, const master::CallableOptions &step,
                          Values feeds, const Caller &caller);
  /// It may wait for an item, as the step would.
  Status learnQueueRanks(const master::CallableOptions &step, const Caller &caller);
  Result<StepPointer> compile(const master::CallableOptions &step, const Values &feeds,
                              const Caller &caller);

  const MasterOptions &options;
  const std::unique_ptr<Session> session;
  const Cluster visible;
  const master::Config config;
  const std::string space;
  std::stop_source closing;

  std::mutex mutex;
  CanonicalGraph graph;
  int64_t version = 0;
  /// By `familyOf`.
  std::multimap<std::string, std::weak_ptr<const LoadedStep>> families;
  std::map<std::string, Compiled> compiled;
  std::map<int64_t, std::shared_ptr<const master::CallableOptions>> callables;
  int64_t nextCallable = 0;
};

} // namespace dtf

#endif // DTF_COMPAT_GRAPHSESSION_H
