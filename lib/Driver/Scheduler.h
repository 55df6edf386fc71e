// Clusters that a scheduler has started.

#ifndef DTF_DRIVER_SCHEDULER_H
#define DTF_DRIVER_SCHEDULER_H

#include "dtf/Support/Cluster.h"

namespace dtf {

struct SchedulerOptions {
  /// The first processes are ps tasks, and the others workers.
  int psTasks = 1;
  /// A host's processes listen on this port and those after it. By default it follows from the
  /// job's id.
  std::optional<int> basePort;
};

/// The cluster, which knows its own task, if `srun` or Open MPI's `mpirun` has started this process
/// among others.
Result<std::optional<Cluster>> findScheduledCluster(const SchedulerOptions &options);

/// Expands Slurm's notation, as in `node[01-03,7],other`.
Result<std::vector<std::string>> expandHostList(std::string_view text);

} // namespace dtf

#endif // DTF_DRIVER_SCHEDULER_H
