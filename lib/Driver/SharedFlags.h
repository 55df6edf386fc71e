// The flags that several tools have.

#ifndef DTF_DRIVER_SHAREDFLAGS_H
#define DTF_DRIVER_SHAREDFLAGS_H

#include "CompilerLibrary.h"

#include "dtf/Formats/NumPy.h"
#include "dtf/Formats/Rows.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/Flags.h"

namespace dtf {

struct FeedSource {
  std::string name;
  /// Nothing if only the name was given.
  std::optional<Rows> value;
  bool isFromFile = false;
  /// An array of an `.npz`, which may be there for another program.
  bool isOptional = false;
  /// Why such an array has no value, and its rank all the same.
  Status problem;
  std::optional<size_t> rank;
};

/// Which part of a program.
struct SelectionFlags {
  void addTo(Flags &flags);
  Result<std::vector<FeedSource>> readFeeds() const;
  CompilerOptions optionsWith(const std::vector<FeedSource> &sources) const;

  std::string entry;
  std::vector<std::string> feeds, fetches, targets;
  /// An entry if there is one of this name, and a target if not.
  std::string initializer;
};

struct ReplicaFlags {
  void addTo(Flags &flags);
  /// Returns the wrong usage, if any.
  std::string check() const;
  Status appendTo(CompilerOptions &all, const Cluster &cluster) const;

  bool isSynchronous = false;
  size_t backups = 0;
};

struct ClusterFlags {
  void addTo(Flags &flags);
  bool describeCluster() const { return !file.empty() || !psHosts.empty() || !workerHosts.empty(); }
  /// From the flags, or else from TF_CONFIG; nothing if neither describes one.
  Result<std::optional<Cluster>> readCluster() const;
  /// The task that the flags, or a TF_CONFIG value, name.
  Result<std::optional<TaskId>> findTask(const Cluster &cluster) const;

  std::string file, psHosts, workerHosts, job;
  std::optional<int> index;
  /// What a scheduler has said, which counts if nothing else describes a cluster.
  std::optional<Cluster> scheduled;
};

} // namespace dtf

#endif // DTF_DRIVER_SHAREDFLAGS_H
