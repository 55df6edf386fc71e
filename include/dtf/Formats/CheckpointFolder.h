// A folder of checkpoints, whose file `checkpoint` lists them as TensorFlow does.

#ifndef DTF_FORMATS_CHECKPOINTFOLDER_H
#define DTF_FORMATS_CHECKPOINTFOLDER_H

#include "dtf/Formats/Checkpoint.h"

namespace dtf {

/// The prefixes of a folder's checkpoints, from the latest. They may be damaged. The order is that
/// of the folder's list, or if that is lost, the one in which they were written.
/// `withUnlisted` adds at the end those of a job that the list leaves out.
Result<std::vector<std::string>> listCheckpoints(const std::string &folder,
                                                 bool withUnlisted = false);

/// Takes a prefix, one of a checkpoint's files, a SavedModel, or a folder for its latest.
Result<Checkpoint> findCheckpoint(const std::string &path);

/// The N of a prefix that ends in `-N`.
std::optional<int64_t> stepInName(const std::string &prefix);

/// The one writer of a folder. It holds a lock that ends with the process.
class CheckpointFolder {
public:
  using Notify = std::function<void(const std::string &)>;

  /// Creates the folder if need be, and fails if it has a writer.
  static Result<std::unique_ptr<CheckpointFolder>> open(const std::string &path, size_t keep,
                                                        Notify notify);
  CheckpointFolder(const CheckpointFolder &) = delete;
  ~CheckpointFolder();

  /// The latest that is whole. Nothing if there are none at all, and a failure if all are damaged.
  Result<std::optional<Checkpoint>> findLatest();
  /// Whether that has had to pass over any.
  bool hasDamage() const { return !damaged.empty(); }
  /// That checkpoint is never removed.
  void spare(const std::string &prefix) { spared = prefix; }

  /// Starts a checkpoint whose name ends in `step`.
  Result<CheckpointWriter> begin(int64_t step);
  /// Commits and lists it, and removes what is obsolete. A crash at any point leaves a list of
  /// whole checkpoints.
  Result<Checkpoint> finish(CheckpointWriter writer, const CheckpointNotes &notes);

private:
  CheckpointFolder(std::string path, size_t keep, Notify notify)
      : path(std::move(path)), keep(keep), notify(std::move(notify)) {}

  Status lock();
  void removeLeftovers() const;
  /// From the latest, without those that are known to be damaged.
  Result<std::vector<std::string>> listWhole() const;
  /// Takes out of those what has to go if `numKept` of the job's own are to stay.
  std::vector<std::string> takeObsolete(std::vector<std::string> &prefixes, size_t numKept);
  void remove(const std::vector<std::string> &prefixes);
  Status makeRoom();
  size_t countNonFinite(const std::string &prefix);

  const std::string path;
  const size_t keep;
  const Notify notify;
  int lockFile = -1;
  /// A checkpoint has been removed for one that is not written yet.
  bool hasMadeRoom = false;
  std::string spared, begun;
  /// What is known of the checkpoints, by their prefixes.
  std::set<std::string> damaged, own;
  std::map<std::string, size_t> nonFinite;
};

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTFOLDER_H
