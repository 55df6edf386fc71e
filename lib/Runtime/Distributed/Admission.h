#ifndef DTF_RUNTIME_DISTRIBUTED_ADMISSION_H
#define DTF_RUNTIME_DISTRIBUTED_ADMISSION_H

#include "../Transport/Link.h"

#include "dtf/Support/Cluster.h"

namespace dtf {

/// Decides which other tasks this one talks to. Only the network's listener uses it.
class Admission {
public:
  Admission(const Cluster &cluster, TaskId self)
      : cluster(cluster), clusterText(cluster.json()), self(std::move(self)) {}

  /// As `LinkListener::mayGreet`. `dialled` is the task that this one meant to reach, if it began.
  Result<bool> consider(const LinkPointer &link, const proto::Hello &hello,
                        const std::optional<std::string> &dialled);
  void forget(const LinkPointer &link);

private:
  Status checkCluster(const proto::Hello &hello) const;

  const Cluster &cluster;
  const std::string clusterText;
  const TaskId self;
  std::set<LinkPointer> admitted;
  /// Since when a newcomer's rival has been asked whether it still lives.
  std::map<LinkPointer, Clock::time_point> challenges;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_ADMISSION_H
