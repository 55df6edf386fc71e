#ifndef DTF_TRAINING_ARCHIVE_H
#define DTF_TRAINING_ARCHIVE_H

#include "Job.h"

#include "dtf/Formats/CheckpointFolder.h"

namespace dtf {

/// The chief's checkpoints. Each follows from the one before, and takes over what that one has and
/// the tasks do not.
class Archive {
public:
  /// Locks the job's folder.
  static Result<Archive> open(const Job &job);

  /// The folder, by a name that does not depend on the current one.
  const std::string &location() const { return canonicalPath; }
  bool contains(const Checkpoint &checkpoint) const;
  bool hasDamage() const { return folder->hasDamage(); }
  /// The latest that is whole: the one that the state follows from, if that is known by now.
  Result<std::optional<Checkpoint>> findLatest();

  /// The state is now that of `checkpoint`, or follows from it.
  void continueFrom(const std::optional<Checkpoint> &checkpoint);
  /// The state goes back to the checkpoint that the job was told to start from.
  void noteOrigin(const Checkpoint &origin);
  uint64_t origin() const { return latestNotes.origin; }
  /// That of the latest checkpoint of this state in the folder; zero if there is none.
  uint64_t serial() const { return latestPrefix().empty() ? 0 : base->notes().serial; }
  /// Empty if the folder has none of this state.
  std::string latestPrefix() const { return base && contains(*base) ? base->prefix() : ""; }

  /// Saves what the tasks hold. `resume` is called once that has been read, and may fail.
  Status add(int64_t step, uint64_t generation, absl::FunctionRef<Status()> resume);

private:
  Archive(const Job &job, std::unique_ptr<CheckpointFolder> folder, std::string canonicalPath)
      : job(job), folder(std::move(folder)), canonicalPath(std::move(canonicalPath)) {}

  /// What other programs have made on the keepers. Returns each as the notes have it.
  Result<std::vector<std::string>> saveUnnamed(CheckpointWriter &writer) const;
  Status carryOver(CheckpointWriter &writer) const;

  const Job &job;
  std::unique_ptr<CheckpointFolder> folder;
  std::string canonicalPath;
  std::optional<Checkpoint> base;
  CheckpointNotes latestNotes;
};

} // namespace dtf

#endif // DTF_TRAINING_ARCHIVE_H
