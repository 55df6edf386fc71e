#ifndef DTF_RUNTIME_SESSION_H
#define DTF_RUNTIME_SESSION_H

#include "dtf/Runtime/Kernel.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/InstructionSet.h"

namespace dtf {

struct RunOptions {
  /// Whole steps, one after the other. The last one's fetches are returned.
  uint64_t steps = 1;
  /// Bounds each step, with its wait for absent tasks. Zero is no bound.
  double timeoutSeconds = 0;
  /// Bounds the wait for a task that is not up yet.
  double peerTimeoutSeconds = 60;
  /// Hears what a user should know while waiting. It is called on another thread.
  std::function<void(const std::string &)> notify;
};

/// A client of one task, which is the caller of all that the client runs. Threads may share one.
class Session {
public:
  using EntryHandle = uint64_t;

  /// Connects to a task in another process, waiting for it as `options` allow.
  static Result<std::unique_ptr<Session>> connect(const std::string &address,
                                                  const RunOptions &options = {});

  virtual ~Session() = default;

  virtual const Cluster &cluster() const = 0;
  virtual const TaskId &task() const = 0;
  virtual InstructionSet instructionSet() const = 0;

  /// Makes the first entry of `bundle` runnable, for as long as the session lasts.
  virtual Result<EntryHandle> load(const proto::Bundle &bundle) = 0;
  /// `feeds` are in the entry's order. Fails with `Unimplemented`, before anything has run, if a
  /// task's CPU is too old for the bundle's code.
  virtual Result<Values> run(EntryHandle entry, Values feeds, const RunOptions &options) = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_SESSION_H
