#ifndef DTF_DRIVER_RUN_RUNFLAGS_H
#define DTF_DRIVER_RUN_RUNFLAGS_H

#include "../InputFiles.h"
#include "../Scheduler.h"
#include "../SharedFlags.h"

#include "dtf/Compat/Master.h"
#include "dtf/Training/Supervisor.h"

namespace dtf {

struct RunFlags {
  void addTo(Flags &flags);
  /// The part of those that says where a program runs, which dtf-serve has too.
  void addPlacesTo(Flags &flags);
  /// After parsing, adds what the environment says.
  void complete(int argc, const char *const *argv);
  /// Returns the wrong usage, if any.
  std::string check() const;
  /// Without the program.
  InputFiles inputFiles() const;

  bool isSupervised() const {
    return supervises || onEachWorker || replicas.isSynchronous || !training.logdir.empty() ||
           training.stopAtStep;
  }
  /// Whether the planner places the program.
  bool plans() const { return !compiler.valueOf("auto-place").empty(); }
  /// Makes the caps that the cluster gives this task its limits, unless flags have set those.
  void adoptCaps(TaskOptions &own) const;
  /// Writes the report if one is wanted, even after a failure. Returns the first failure.
  Status reportOnGpus(Task *own, const Status &outcome) const;

  /// Whether it is about a live cluster, and runs nothing.
  bool administers() const { return showsStatus || resets || shutsDown; }

  /// As they were given, for the workers that this run starts.
  std::vector<std::string> arguments;
  std::string program, connect, output, space, trace, gpuReport, newCertificates;
  /// The folder of a request that a task has for its child.
  std::string parentRequest;
  bool benchmarks = false, endsWithInput = false;
  MasterOptions master;
  std::optional<uint64_t> memoryBytes;
  std::vector<std::string> initializers, shown;
  bool serves = false, endsWithJob = false, logsPlacement = false, isQuiet = false;
  bool listsDevices = false, calibrates = false;
  /// A cluster file whose speeds, links and caps count instead of those that the tasks know.
  std::string hardware;
  bool showsStatus = false, resets = false, shutsDown = false;
  bool supervises = false, onEachWorker = false;

  std::optional<int64_t> batchSize;
  bool shuffles = true;
  uint64_t shuffleSeed = 0;

  SelectionFlags selection;
  OptionFlags compiler;
  ReplicaFlags replicas;
  ClusterFlags cluster;
  SchedulerOptions scheduler;
  TaskOptions task;
  RunOptions run;
  SupervisorOptions training;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_RUNFLAGS_H
