// Writes a folder's checkpoints, and removes its old ones.

#include "dtf/Formats/CheckpointFolder.h"

#include "Index.h"
#include "Names.h"

#include "dtf/Support/Clock.h"
#include "dtf/Support/Files.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <ranges>
#include <thread>

namespace dtf {

namespace fs = std::filesystem;

/// A writer that has been killed may take this long to be gone.
static constexpr double kLockSeconds = 2;

Result<std::unique_ptr<CheckpointFolder>> CheckpointFolder::open(const std::string &path,
                                                                 size_t keep, Notify notify) {
  std::unique_ptr<CheckpointFolder> folder(new CheckpointFolder(path, keep, std::move(notify)));
  DTF_TRY(folder->lock());
  folder->removeLeftovers();
  return folder;
}

CheckpointFolder::~CheckpointFolder() {
  if (lockFile >= 0)
    close(lockFile);
}

/// Takes the lock anew if its file has been removed.
Status CheckpointFolder::lock() {
  std::string name = fs::path(path) / ".dtf-lock";
  if (struct stat held{}, named{}; lockFile >= 0 && fstat(lockFile, &held) == 0 &&
                                   stat(name.c_str(), &named) == 0 && held.st_ino == named.st_ino)
    return {};
  DTF_TRY(createFolder(path));
  // Over NFS, only a file that is open for writing can be locked.
  int file = ::open(name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0)
    return fileFailure("write", name);
  for (Clock::time_point start = Clock::now(); flock(file, LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) {
      notify(fileFailure("lock", name).message() + "; make sure that no other job uses the folder");
      break;
    }
    if (secondsSince(start) > kLockSeconds) {
      close(file);
      return Status(StatusCode::FailedPrecondition, "another job is writing checkpoints to '", path,
                    "'; wait for its end, or give this one its own --logdir");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (lockFile >= 0)
    close(lockFile);
  lockFile = file;
  return {};
}

/// What a crash has left half written or half removed.
void CheckpointFolder::removeLeftovers() const {
  for (const std::string &file : filesIn(path)) {
    std::string wanted = destinationOfPartial(file).value_or("");
    std::string prefix = prefixOfFile(wanted).value_or("");
    if (!isJobCheckpointName(prefix) && fs::path(wanted).filename() != kListName)
      continue;
    if (wanted.ends_with(".index") && !isRegularFile(wanted))
      unlink(shardPath(prefix, 0, 1).c_str());
    unlink(file.c_str());
  }
}

Result<std::optional<Checkpoint>> CheckpointFolder::findLatest() {
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(path, /*withUnlisted=*/true));
  std::vector<std::string> faults;
  for (const std::string &prefix : prefixes) {
    Result<Checkpoint> checkpoint = Checkpoint::open(prefix);
    Status status = checkpoint.ok() ? checkpoint->verify() : checkpoint.status();
    if (status.ok()) {
      for (const std::string &fault : faults)
        notify("passing over a damaged checkpoint, " + fault);
      return std::optional(std::move(*checkpoint));
    }
    // One that merely cannot be read now must not be given up.
    if (status.code() != StatusCode::DataLoss && status.code() != StatusCode::NotFound)
      return status;
    damaged.insert(prefix);
    faults.push_back(strCat(prefix, ": ", status.message()));
  }
  if (faults.empty())
    return std::optional<Checkpoint>();
  return Status(StatusCode::DataLoss, "no checkpoint in '", path,
                "' is whole; to start afresh, pass another --logdir:\n  ",
                strJoin(faults, "\n  ", 10));
}

Result<CheckpointWriter> CheckpointFolder::begin(int64_t step) {
  DTF_TRY(lock());
  DTF_TRY(makeRoom());
  std::set<std::string> taken;
  for (const std::string &file : filesIn(path))
    taken.insert(fs::path(prefixOfFile(file).value_or(file)).filename());
  // Two files cannot be replaced as one, so a checkpoint is never overwritten.
  int copy = 1;
  while (taken.contains(jobCheckpointName(step, copy)))
    ++copy;
  begun = fs::path(path) / jobCheckpointName(step, copy);
  nonFinite.erase(begun);
  damaged.erase(begun);
  return CheckpointWriter::create(begun);
}

/// One that cannot be read counts as the worst.
size_t CheckpointFolder::countNonFinite(const std::string &prefix) {
  auto [known, isNew] = nonFinite.try_emplace(prefix, SIZE_MAX);
  if (Result<Checkpoint> checkpoint = isNew ? Checkpoint::open(prefix) : Status(); checkpoint.ok())
    if (Result<size_t> count = checkpoint->countNonFinite(); count.ok())
      known->second = *count;
  return known->second;
}

/// TensorFlow's Saver chooses the same names, but only a job writes the workers' records.
static bool isFromJob(const std::string &prefix) {
  Result<Checkpoint> checkpoint = Checkpoint::open(prefix);
  return checkpoint.ok() && isJobCheckpointName(prefix) &&
         (checkpoint->notes().lineage != 0 ||
          std::ranges::any_of(checkpoint->names(), [](const std::string &name) {
            return name.starts_with("dtf/workers/");
          }));
}

std::vector<std::string> CheckpointFolder::takeObsolete(std::vector<std::string> &prefixes,
                                                        size_t numKept) {
  std::vector<std::string> kept, obsolete;
  size_t numOwn = 0, fewest = SIZE_MAX;
  for (const std::string &prefix : prefixes) {
    std::error_code ignored;
    bool isOwn =
        own.contains(prefix) ||
        (fs::equivalent(fs::path(prefix).parent_path(), path, ignored) && isFromJob(prefix));
    if (isOwn)
      own.insert(prefix);
    // Some programs have an infinity on purpose, so what counts is to have fewer than all later
    // checkpoints have.
    size_t count = isOwn && fewest > 0 ? countNonFinite(prefix) : fewest;
    bool isBetter = count < std::exchange(fewest, std::min(fewest, count));
    bool stays = !isOwn || ++numOwn <= numKept || isBetter ||
                 fs::equivalent(prefix + ".index", spared + ".index", ignored);
    (stays ? kept : obsolete).push_back(prefix);
  }
  prefixes = kept;
  return obsolete;
}

static std::string formatList(const std::vector<std::string> &prefixes, const fs::path &folder) {
  auto quoted = [&](const fs::path &prefix) {
    return strCat('"', absl::CEscape(prefix.lexically_proximate(folder).string()), "\"\n");
  };
  std::string list = "model_checkpoint_path: " + quoted(prefixes.front());
  for (const std::string &each : std::views::reverse(prefixes))
    list += "all_model_checkpoint_paths: " + quoted(each);
  return list;
}

Result<std::vector<std::string>> CheckpointFolder::listWhole() const {
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(path));
  // A damaged one stays on the disk, for what can be rescued.
  std::erase_if(prefixes, [&](const std::string &prefix) {
    return damaged.contains(prefix) || !isRegularFile(prefix + ".index");
  });
  return prefixes;
}

void CheckpointFolder::remove(const std::vector<std::string> &prefixes) {
  for (const std::string &prefix : prefixes) {
    own.erase(prefix);
    nonFinite.erase(prefix);
    std::string index = prefix + ".index";
    std::ignore = std::rename(index.c_str(), partialNameOf(index).c_str());
  }
  if (!prefixes.empty())
    removeLeftovers();
}

/// On a disk that is too small for one more, the oldest goes before the next is written. That
/// happens once for each that succeeds, so others who fill the disk cannot wear them all away.
Status CheckpointFolder::makeRoom() {
  DTF_ASSIGN(std::vector<std::string> prefixes, listWhole());
  if (hasMadeRoom || prefixes.size() < 2)
    return {};
  // The index, the list and the data's last block are allowed this much.
  constexpr uintmax_t slack = 16 << 10;
  std::error_code error;
  uintmax_t data = fs::file_size(shardPath(prefixes.front(), 0, 1), error);
  if (error || fs::space(path, error).available >= data + slack)
    return {};
  for (size_t numKept = prefixes.size() - 1; numKept > 0 && !hasMadeRoom; --numKept) {
    std::vector<std::string> obsolete = takeObsolete(prefixes, numKept);
    hasMadeRoom = !obsolete.empty();
    remove(obsolete);
  }
  // Readers pass over what a list names in vain.
  if (hasMadeRoom)
    std::ignore = commitFile(fs::path(path) / kListName, formatList(prefixes, path));
  return {};
}

Result<Checkpoint> CheckpointFolder::finish(CheckpointWriter writer, const CheckpointNotes &notes) {
  DTF_ASSIGN(std::vector<std::string> prefixes, listWhole());
  size_t nonFiniteBefore = prefixes.empty() ? SIZE_MAX : countNonFinite(prefixes.front());
  if (Status status = writer.commit(notes); !status.ok()) {
    unlink(shardPath(begun, 0, 1).c_str());
    return status;
  }
  if (countNonFinite(begun) > nonFiniteBefore)
    notify(strCat("NaNs or infinities have come into the state, as ", begun, " has it; ",
                  prefixes.front(), " will be kept"));
  prefixes.insert(prefixes.begin(), begun);
  std::vector<std::string> obsolete = takeObsolete(prefixes, keep);
  DTF_TRY(commitFile(fs::path(path) / kListName, formatList(prefixes, path)));
  remove(obsolete);
  hasMadeRoom = false;
  return Checkpoint::open(begun);
}

} // namespace dtf
