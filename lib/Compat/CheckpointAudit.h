// The ops of a script's Saver use the disks of the tasks that they are placed on, but the script
// lists, finds and deletes checkpoints on its own disk. It never learns when those are not the
// same.

#ifndef DTF_COMPAT_CHECKPOINTAUDIT_H
#define DTF_COMPAT_CHECKPOINTAUDIT_H

#include "dtf/Support/Status.h"
#include "dtf/control.pb.h"

#include <map>
#include <mutex>

namespace dtf {

/// Whether it has ops that write or read checkpoints.
bool usesCheckpoints(const proto::Entry &entry);

/// Compares the checkpoints that one step has used with those that its client sees.
class CheckpointAudit {
public:
  /// Any thread may call it.
  void add(const proto::Notes &notes);
  /// Fails unless the client at `peer` has all that the step wrote, and has no other checkpoint in
  /// the place of one that it read.
  Status check(const std::string &peer, const std::vector<std::string> &sharedFolders);

private:
  /// The fingerprint that each task has met under one prefix.
  using Sightings = std::map<std::string, uint64_t>;

  Status checkShards();

  std::mutex mutex;
  std::map<std::string, Sightings> written, read, merged;
};

} // namespace dtf

#endif // DTF_COMPAT_CHECKPOINTAUDIT_H
