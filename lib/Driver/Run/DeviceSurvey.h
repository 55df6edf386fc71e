#ifndef DTF_DRIVER_RUN_DEVICESURVEY_H
#define DTF_DRIVER_RUN_DEVICESURVEY_H

#include "RunFlags.h"

namespace dtf {

/// Learns which GPUs the tasks have. It asks only those that a program needs, since no other has to
/// be up. A number that the cluster declares stands, unless placement is soft. The planner may use
/// any task, so for that it asks them all, and also how much memory they have and which state they
/// hold.
class DeviceSurvey {
public:
  DeviceSurvey(Session &session, const RunFlags &flags) : session(session), flags(flags) {}

  using Compiler = absl::FunctionRef<Result<proto::Bundle>(
      const Cluster &, const CompilerOptions &homes, Diagnostics &diagnostics)>;
  /// Compiles again whenever that has led to a task with other GPUs than were known.
  Result<proto::Bundle> compile(Compiler compiler, Diagnostics &diagnostics);

private:
  /// The session's, with what has been learned.
  Cluster cluster() const;

  Status askCaller();
  Status askForPlanner();
  /// Returns whether the plan has missed state that a task holds, and so must be made again.
  bool reconcileHomes(const proto::Bundle &compiled);
  // Both return whether the program must be compiled again.
  Result<bool> askThoseNeededBy(const proto::Bundle &compiled);
  /// The compiler has missed a GPU, which some task may turn out to have.
  bool askAllForGpus();
  /// Why tasks have no GPU.
  std::string notesOnGpus() const;

  /// Returns the failure of a task that does not answer in time.
  Status ask(const std::set<TaskId> &tasks, double patienceSeconds);

  Session &session;
  const RunFlags &flags;
  /// Nothing for a task that has not answered.
  std::map<TaskId, std::optional<proto::GpuList>> answers;
  /// The cluster, with what `--hardware` says of it.
  std::optional<Cluster> described;
  std::map<TaskId, uint64_t> memoryLimits;
  /// By key: the tasks that hold some state, and the one that plans must leave it on.
  std::map<std::string, std::set<std::string>> holders;
  std::map<std::string, std::string> homes;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_DEVICESURVEY_H
