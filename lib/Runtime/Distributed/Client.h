#ifndef DTF_RUNTIME_DISTRIBUTED_CLIENT_H
#define DTF_RUNTIME_DISTRIBUTED_CLIENT_H

#include "Worker.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

/// An entry as its caller holds it.
struct LoadedEntry {
  /// Another task's share.
  struct Share {
    std::string task;
    Tensor installation;
    std::string hash;
    bool hasParameters = false;
    /// The link over which it has been sent, and that over which the task has then said that it
    /// has the parameters. The coordinator's mutex guards them.
    std::weak_ptr<Link> installedOver, providedOver;
  };

  Status checkFeeds(const Values &values) const;
  /// Checks that each has a value, and takes those of unknown rank out of their boxes.
  Status finishFetches(Values &values) const;

  /// A size of a feed that has a name.
  struct NamedSize {
    std::string name;
    size_t feed, axis;
  };

  uint64_t client = 0;
  /// Of the tasks that the client has run steps on, as they were at first. The coordinator's mutex
  /// guards it.
  std::shared_ptr<std::map<std::string, uint64_t>> incarnations;
  std::vector<std::pair<std::string, TensorType>> feeds;
  /// Those of one name are adjacent.
  std::vector<NamedSize> namedSizes;
  std::vector<std::string> fetches;
  std::shared_ptr<const Executable> ownShare;
  std::vector<Share> shares;
  /// The instruction sets of the bundle's code, without the code.
  google::protobuf::RepeatedPtrField<proto::Code> instructionSets;
};

/// What a task keeps for one of its clients: its entries and its private state.
class Client {
public:
  explicit Client(Worker &worker);
  /// Tells the other tasks to drop what they hold for the client.
  void release();

  /// The task at the other end must hear of the release too.
  void isKnownOver(const LinkPointer &link);

  /// Calls `done` once this task's devices are prepared too, maybe on another thread. The entry
  /// must be unloaded even after a failure.
  void load(uint64_t handle, const proto::Bundle &bundle, const std::string &space,
            StatusCallback done);
  Result<std::shared_ptr<LoadedEntry>> find(uint64_t handle);
  /// Forgets an entry, here and on the other tasks. The caller holds the coordinator's mutex.
  void unload(uint64_t handle);
  /// Tells the other tasks. The caller holds the coordinator's mutex.
  void endSequence(uint64_t sequence);

  const uint64_t id;

private:
  Result<std::shared_ptr<LoadedEntry>> makeEntry(const proto::Bundle &bundle,
                                                 const std::string &space);
  // Both require the mutex.
  /// To the tasks that may hold something of the client's.
  std::set<LinkPointer> knownOver() const;
  LoadedEntry::Share *findShare(const std::string &hash);

  Worker &worker;
  ResourceTable resources;
  std::shared_ptr<std::map<std::string, uint64_t>> incarnations =
      std::make_shared<std::map<std::string, uint64_t>>();
  std::mutex mutex;
  std::map<uint64_t, std::shared_ptr<LoadedEntry>> entries;
  std::set<std::weak_ptr<Link>, std::owner_less<>> askedOver;
};

void encodeNumbering(const RunOptions &options, proto::Numbering &numbering);

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_CLIENT_H
