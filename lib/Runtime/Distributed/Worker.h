#ifndef DTF_RUNTIME_DISTRIBUTED_WORKER_H
#define DTF_RUNTIME_DISTRIBUTED_WORKER_H

#include "Peers.h"
#include "Store.h"

#include <absl/container/flat_hash_set.h>

namespace dtf {

/// Runs this task's share of steps, whichever task called them.
class Worker {
public:
  Worker(std::string task, ThreadPool &pool, Peers &peers, Store &store, gpu::Devices &gpus,
         InstructionSet instructionSet, CallbackHost *callbacks)
      : task(std::move(task)), pool(pool), peers(peers), store(store), gpus(gpus),
        instructionSet(instructionSet), callbacks(callbacks) {}

  /// Binds a program to this task's state in one namespace, and to that of one client.
  LoadTarget targetFor(const std::string &space, ResourceTable &client) {
    return {.task = task,
            .taskResources = store.resourcesOf(space),
            .clientResources = client,
            .gpus = &gpus,
            .parameters = &store.parameters,
            .callbacks = callbacks,
            .instructionSet = instructionSet};
  }

  /// Null for the id zero.
  std::shared_ptr<Journal> journalFor(uint64_t client, uint64_t id) {
    return id == 0 ? nullptr : store.journalFor(client, id);
  }

  /// Null for the sequence zero.
  std::shared_ptr<Sequence> beginInSequence(uint64_t client, uint64_t sequence,
                                            const SequenceStep &step) {
    return sequence == 0 ? nullptr : store.beginInSequence(client, sequence, step);
  }

  /// `caller` is null for a step of this task's own.
  void run(uint64_t id, const std::shared_ptr<const Executable> &executable, Values feeds,
           const LinkPointer &caller, double peerTimeoutSeconds, StepContext context,
           Step::Callback done);
  /// Also stops a step that has yet to start.
  void cancel(uint64_t id, const Status &reason);

  /// Notes a client of another task, so as to forget it with its link.
  void welcome(const LinkPointer &caller, uint64_t client) { guests[client].caller = caller; }
  void onInstall(const LinkPointer &caller, const proto::Install &install, const Values &payload);
  void onUninstall(const proto::Uninstall &uninstall);
  void onStart(const LinkPointer &caller, const proto::Start &start);
  void onData(const proto::Data &data, Values tensors);
  void onCredit(const proto::Credit &credit);
  void onRelease(const proto::Release &release);
  /// Fails the steps that need the link or its task, and drops what was installed through it.
  void onLost(const LinkPointer &link, const std::string &peer, const Status &reason);

  /// Fails steps that cannot reach a peer. Returns whether any step is running.
  bool checkDeadlines();
  void reportWaits(proto::Answer &answer);
  /// Cancels every step, and waits for their kernels.
  void stop();

private:
  struct Running {
    std::shared_ptr<Step> step;
    /// Null while tensors wait for the step to start.
    std::shared_ptr<const Executable> executable;
    LinkPointer caller;
    std::string callerTask;
    std::shared_ptr<StepSequencer> sequencer;
    double peerTimeoutSeconds = 0;
    Clock::time_point since = Clock::now();
  };

  /// What a client of another task has here.
  struct Guest {
    LinkPointer caller;
    ResourceTable resources;
    std::map<std::string, Result<std::shared_ptr<const Executable>>> programs;
  };

  // Both require the mutex.
  Running *findOrAdd(uint64_t id);
  void bury(uint64_t id, const Status &reason);

  /// Puts a step of a pipeline behind the one that it follows. Fails if that one has.
  Status lineUp(const proto::Start &start, StepContext &context);

  /// Fails each step for which `verdict` gives a failure.
  void failWhere(absl::FunctionRef<Status(const Running &)> verdict);

  const std::string task;
  ThreadPool &pool;
  Peers &peers;
  Store &store;
  gpu::Devices &gpus;
  const InstructionSet instructionSet;
  CallbackHost *const callbacks;
  /// Only the network's listener touches this.
  std::map<uint64_t, Guest> guests;

  std::mutex mutex;
  std::condition_variable stepEnded;
  absl::flat_hash_map<uint64_t, Running> steps;
  /// The latest failed steps, whose tensors may still be on their way.
  absl::flat_hash_map<uint64_t, Status> failedSteps;
  std::deque<uint64_t> failureOrder;
  uint64_t numStepsLinedUp = 0;
  bool stopping = false;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_WORKER_H
