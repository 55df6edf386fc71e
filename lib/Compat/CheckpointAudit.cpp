#include "CheckpointAudit.h"

#include "PeerProcess.h"

#include "dtf/Formats/Checkpoint.h"
#include "dtf/Formats/Instructions.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace dtf {

namespace fs = std::filesystem;

static constexpr std::string_view kRemedy =
    "give the saver an absolute path in a folder that all tasks share, or make it with "
    "sharded=False and outside any device scope, so that it uses only the session's own task";

static bool usesCheckpoints(const proto::Block &block) {
  return std::ranges::any_of(block.instructions(), [](const proto::Instruction &instruction) {
    const std::string &op = instruction.op();
    return op == instr::Save::kName || op == instr::Restore::kName ||
           op == instr::MergeSaved::kName ||
           std::ranges::any_of(instruction.blocks(),
                               [](const proto::Block &inner) { return usesCheckpoints(inner); });
  });
}

bool usesCheckpoints(const proto::Entry &entry) {
  for (const proto::TaskProgram &task : entry.tasks())
    for (const proto::Partition &partition : task.partitions())
      if (usesCheckpoints(partition.body()))
        return true;
  return false;
}

/// A client that has not mounted such a disk lacks the folder, and its Saver says so.
static bool isOnNetworkDisk(const fs::path &folder) {
  constexpr uint32_t lustre = 0x0BD00BD0, gpfs = 0x47504653;
  constexpr auto kinds =
      std::to_array<uint32_t>({NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                               CEPH_SUPER_MAGIC, FUSE_SUPER_MAGIC, lustre, gpfs});
  struct statfs disk{};
  return statfs(folder.c_str(), &disk) == 0 &&
         std::ranges::count(kinds, static_cast<uint32_t>(disk.f_type)) > 0;
}

static bool isSharedWithOtherHosts(const fs::path &prefix,
                                   const std::vector<std::string> &sharedFolders) {
  std::error_code ignored;
  fs::path whole = fs::weakly_canonical(fs::absolute(prefix, ignored), ignored);
  return (prefix.is_absolute() && isOnNetworkDisk(prefix.parent_path())) ||
         std::ranges::any_of(sharedFolders, [&](const std::string &folder) {
           fs::path inside = whole.lexically_relative(fs::canonical(folder, ignored));
           return !inside.empty() && *inside.begin() != "..";
         });
}

/// As `process` sees it, or else as this one does. Nothing if there is no such checkpoint.
static std::optional<uint64_t> fingerprintAt(const fs::path &prefix,
                                             const std::optional<fs::path> &process) {
  fs::path path = process
                      ? *process / (prefix.is_absolute() ? "root" : "cwd") / prefix.relative_path()
                      : prefix;
  // Opening the folder makes NFS drop what it remembers of its files.
  std::error_code ignored;
  fs::directory_iterator refresh(path.parent_path() / ".", ignored);
  Result<Checkpoint> checkpoint = Checkpoint::open(path);
  return checkpoint.ok() ? std::optional(checkpoint->fingerprint()) : std::nullopt;
}

void CheckpointAudit::add(const proto::Notes &notes) {
  std::scoped_lock lock(mutex);
  for (const proto::CheckpointUse &use : notes.checkpoints()) {
    auto &uses = use.kind() == proto::CheckpointUse::WRITTEN ? written
                 : use.kind() == proto::CheckpointUse::READ  ? read
                                                             : merged;
    uses[use.prefix()][notes.task()] = use.fingerprint();
  }
}

/// The task that merges may find a shard that an earlier save has left on its own disk.
Status CheckpointAudit::checkShards() {
  for (const auto &[prefix, mergers] : merged) {
    for (const auto &[writer, fingerprint] : written[prefix])
      for (const auto &[merger, found] : mergers)
        if (found != fingerprint)
          return Status(StatusCode::FailedPrecondition, "task ", merger, " has merged an old '",
                        prefix, "', since it does not see the one that task ", writer, " wrote; ",
                        kRemedy);
    written.erase(prefix);
  }
  return {};
}

Status CheckpointAudit::check(const std::string &peer,
                              const std::vector<std::string> &sharedFolders) {
  std::scoped_lock lock(mutex);
  DTF_TRY(checkShards());
  if (written.empty() && read.empty())
    return {};
  std::optional<fs::path> client = findPeerProcess(peer);

  for (const auto &[prefix, writers] : written) {
    if (!client && !isSharedWithOtherHosts(prefix, sharedFolders))
      return Status(StatusCode::FailedPrecondition, "the checkpoint '", prefix,
                    "' is on the disk of task ", writers.begin()->first,
                    ", and the script runs on another host or in another container; save to an "
                    "absolute path on a network disk, or if the script does see that folder, name "
                    "it in DTF_SHARED_FOLDERS for the session's task");
    std::optional<uint64_t> seen = fingerprintAt(prefix, client);
    for (const auto &[writer, fingerprint] : writers)
      if (seen != fingerprint)
        return Status(StatusCode::FailedPrecondition, "the checkpoint '", prefix,
                      "' is on the disk of task ", writer, ", where the script does not see it; ",
                      kRemedy);
    read.erase(prefix);
  }

  for (const auto &[prefix, readers] : read) {
    std::optional<uint64_t> seen = fingerprintAt(prefix, client);
    for (const auto &[reader, fingerprint] : readers)
      if (fingerprint != seen.value_or(readers.begin()->second))
        return Status(StatusCode::FailedPrecondition, "task ", reader, " has restored from a '",
                      prefix, "' on its own disk, which is not the checkpoint that ",
                      seen ? "the script" : "task " + readers.begin()->first, " has there; ",
                      kRemedy);
  }
  return {};
}

} // namespace dtf
