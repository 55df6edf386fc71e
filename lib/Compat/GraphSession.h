#ifndef DTF_COMPAT_GRAPHSESSION_H
#define DTF_COMPAT_GRAPHSESSION_H

#include "dtf/Compat/Master.h"
#include "dtf/tensorflow_master.pb.h"

#include <chrono>

namespace dtf {

/// The tasks that any of TensorFlow's device filters covers, and always `own`.
Result<Cluster> filterTasks(const Cluster &cluster, const TaskId &own,
                            const google::protobuf::RepeatedPtrField<std::string> &filters);

/// One `tf.Session`: a graph that grows, and what has been compiled from it. Threads may share one.
class GraphSession {
public:
  GraphSession(const MasterOptions &options, std::unique_ptr<Session> session, Cluster visible,
               master::CreateSessionRequest request);
  GraphSession(const GraphSession &) = delete;
  ~GraphSession();

  const Cluster &cluster() const { return visible; }
  /// Returns the new version.
  Result<int64_t> extend(const std::string &nodes, int64_t fromVersion);
  Result<Values> run(const master::CallableOptions &step, const Values &feeds,
                     const std::stop_token &stop);
  /// Cancels what runs, now and later.
  void close() { closing.request_stop(); }

  int64_t keep(master::CallableOptions callable);
  Result<std::shared_ptr<const master::CallableOptions>> find(int64_t callable);
  void release(int64_t callable);

private:
  struct Compiled {
    /// Held while it is compiled, so that happens once.
    std::mutex mutex;
    std::optional<Session::EntryHandle> handle;
  };

  Result<Session::EntryHandle> compile(const master::CallableOptions &step, const Values &feeds);

  const MasterOptions &options;
  const std::unique_ptr<Session> session;
  const Cluster visible;
  const master::Config config;
  const std::string space;
  std::stop_source closing;

  std::mutex mutex;
  /// Serialised graphs merge by concatenation.
  std::string graph;
  int64_t version = 0;
  std::map<std::string, Compiled> compiled;
  std::map<int64_t, std::shared_ptr<const master::CallableOptions>> callables;
  int64_t nextCallable = 0;
};

} // namespace dtf

#endif // DTF_COMPAT_GRAPHSESSION_H
