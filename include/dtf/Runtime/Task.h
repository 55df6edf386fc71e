#ifndef DTF_RUNTIME_TASK_H
#define DTF_RUNTIME_TASK_H

#include "dtf/Runtime/Gpus.h"
#include "dtf/Runtime/Session.h"

namespace dtf {

/// Where a task keeps the weights that it has been sent, so that it need not be sent them again.
struct WeightsCacheOptions {
  /// Empty for no cache.
  std::string folder;
  uint64_t maxBytes = uint64_t{16} << 30;
};

struct TaskOptions {
  Cluster cluster = Cluster::local();
  TaskId id{"localhost", 0};
  /// Where to listen, if not on the task's address in the cluster.
  std::string listenAddress;
  /// A second address, on loopback, for this user's clients that have no TLS.
  std::string plainAddress;
  LinkOptions links;
  /// Serves other gRPC methods on the same ports.
  ForeignService foreignService;
  /// Runs the functions of `dtf.callback`. It must outlive the task.
  CallbackHost *callbacks = nullptr;
  ThreadOptions threads;
  /// The most that its kernels use, both generated ones and the runtime's own.
  InstructionSet instructionSet = hostInstructionSet();
  GpuOptions gpus;
  WeightsCacheOptions weightsCache;
  /// Called, on another thread, when a client asks the task to shut down.
  std::function<void()> onShutdown;
};

/// One process's part in a cluster: it holds state, and runs what clients and other tasks send. A
/// task without an address serves only the sessions of its own process.
class Task {
public:
  static Result<std::unique_ptr<Task>> start(TaskOptions options);

  /// Cancels what is running. Sessions must have ended.
  virtual ~Task() = default;

  virtual std::unique_ptr<Session> openSession() = 0;

  /// What the supervised jobs have posted here, one registry for each namespace.
  virtual std::vector<proto::Registry> registries() = 0;
  /// What the GPUs that it has used have loaded and done, as JSON. It waits for their work.
  virtual std::string gpuReport() = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_TASK_H
