#ifndef DTF_RUNTIME_DISTRIBUTED_PEERS_H
#define DTF_RUNTIME_DISTRIBUTED_PEERS_H

#include "../Transport/Network.h"

#include "dtf/Runtime/Step.h"
#include "dtf/Support/Cluster.h"

namespace dtf {

/// This task's links to the others, which are named `job:index`. One link carries all that goes to
/// a task, so that channels stay in order.
class Peers : public Outlet {
public:
  /// Without a network, there are no peers.
  Peers(const Cluster &cluster, Network *network)
      : cluster(cluster), clusterText(cluster.json()), network(network) {}

  /// Starts to connect if there is no link yet.
  Result<LinkPointer> linkTo(const std::string &task);
  /// The task that this one opened `link` to reach, if it did.
  std::optional<std::string> dialledOver(const LinkPointer &link);
  /// Uses a link that a peer opened, if there is no other. It also learns where the tasks are that
  /// only the peer's cluster lists, since the peer's steps may send from here to there.
  void adopt(const LinkPointer &link, const proto::Hello &hello);
  /// Stops trying to reach tasks that nothing has asked for lately. Call it only while nothing
  /// waits.
  void dropAwaited();
  /// Returns the task that the link led to, if any.
  std::optional<std::string> forget(const LinkPointer &link);
  /// Whether a link waits for `task` to come up.
  bool isAwaited(const std::string &task);

  size_t numConnections() const { return network ? network->numLinks() : 0; }

  /// As in "task /job:ps/replica:0/task:0 at host:2222".
  std::string describe(const std::string &task) const;
  /// The same, and then why it cannot be reached.
  std::string describeAwaited(const std::string &task);
  Status unreachable(const std::string &task, double seconds);

  Status send(const std::string &task, uint64_t step, uint64_t channel, Tensor value) override;
  void credit(const std::string &task, uint64_t step, uint64_t channel, uint64_t bytes) override;

private:
  /// Empty if it is not known.
  std::string addressOf(const std::string &task) const;

  const Cluster &cluster;
  const std::string clusterText;
  Network *network;
  mutable std::mutex learning;
  std::map<std::string, std::string> learnedAddresses;
  std::mutex mutex;
  std::map<std::string, LinkPointer> links;
  Clock::time_point lastAwaited;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_PEERS_H
