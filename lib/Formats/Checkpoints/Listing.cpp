// Finds a folder's checkpoints, with or without its list.

#include "dtf/Formats/CheckpointFolder.h"

#include "Names.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Files.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

namespace dtf {

namespace fs = std::filesystem;

static bool isPrefix(const fs::path &path) { return isRegularFile(path.string() + ".index"); }

/// From the latest. None if the list is missing, or names no latest.
static Result<std::vector<std::string>> readList(const fs::path &folder) {
  std::vector<std::string> prefixes;
  if (!isRegularFile(folder / kListName))
    return prefixes;
  DTF_ASSIGN(std::string text, readFile(folder / kListName));
  std::string latest;
  for (const std::string &line : strSplit(text, '\n')) {
    size_t open = line.find('"'), close = line.rfind('"');
    std::string name;
    if (open == close || !absl::CUnescape(line.substr(open + 1, close - open - 1), &name))
      continue;
    // Paths may be absolute, and the folder may have been copied since.
    fs::path beside = folder / fs::path(name).filename();
    fs::path prefix = isPrefix(beside) ? beside : folder / fs::path(name);
    (line.find("all_model_checkpoint_paths") < open ? prefixes.emplace_back() : latest) = prefix;
  }
  if (latest.empty())
    return std::vector<std::string>();
  std::erase(prefixes, latest);
  prefixes.push_back(latest);
  std::ranges::reverse(prefixes);
  return prefixes;
}

/// Those that have any file, apart from what a crash has left of one that was never whole.
static std::set<std::string> prefixesOfFilesIn(const fs::path &folder) {
  std::set<std::string> prefixes, unfinished;
  for (const std::string &path : filesIn(folder)) {
    if (std::optional<std::string> prefix = prefixOfFile(path))
      prefixes.insert(*prefix);
    else if (std::string wanted = destinationOfPartial(path).value_or("");
             wanted.ends_with(".index"))
      unfinished.insert(prefixOfFile(wanted).value_or(""));
  }
  std::erase_if(prefixes, [&](const std::string &prefix) {
    return unfinished.contains(prefix) && !isPrefix(prefix);
  });
  return prefixes;
}

static CheckpointNotes notesOf(const std::string &prefix) {
  Result<Checkpoint> checkpoint = Checkpoint::open(prefix);
  return checkpoint.ok() ? checkpoint->notes() : CheckpointNotes();
}

std::optional<int64_t> stepInName(const std::string &prefix) {
  size_t dash = prefix.rfind('-');
  if (dash == std::string::npos)
    return std::nullopt;
  std::string step = prefix.substr(dash + 1);
  return parseInteger(isJobCheckpointName(prefix) ? step.substr(0, step.find('_')) : step);
}

/// Orders by step, and then those that have serial numbers by these: a job may have gone back.
static Result<std::vector<std::string>> orderWithoutList(const fs::path &folder,
                                                         const std::set<std::string> &found) {
  std::vector<std::string> prefixes(found.begin(), found.end());
  if (std::ranges::any_of(prefixes, isJobCheckpointName))
    std::erase_if(prefixes, std::not_fn(isJobCheckpointName));
  auto stemOf = [](const std::string &prefix) { return prefix.substr(0, prefix.rfind('-')); };
  auto isInSeries = [&](const std::string &prefix) {
    return isJobCheckpointName(prefix) ||
           (stepInName(prefix) && stemOf(prefix) == stemOf(prefixes.front()));
  };
  if (prefixes.size() > 1 && !std::ranges::all_of(prefixes, isInSeries))
    return Status(StatusCode::NotFound, "the folder '", folder.string(),
                  "' does not say which is its latest checkpoint; name one of ",
                  strJoin(prefixes, ", ", 8));
  std::ranges::sort(prefixes, std::greater(), [](const std::string &prefix) {
    return std::tuple(stepInName(prefix), prefix.size(), prefix);
  });

  std::vector<std::string *> places;
  std::multimap<uint64_t, std::string, std::greater<>> bySerial;
  for (std::string &prefix : prefixes) {
    if (uint64_t serial = notesOf(prefix).serial; serial > 0) {
      places.push_back(&prefix);
      bySerial.emplace(serial, prefix);
    }
  }
  for (auto place = places.begin(); const auto &[serial, prefix] : bySerial)
    **place++ = prefix;
  return prefixes;
}

/// A crash may have come between a checkpoint and its listing, and a list may be an old copy.
static void addSuccessors(std::vector<std::string> &listed, std::set<std::string> found) {
  for (const std::string &prefix : listed)
    found.erase(prefix);
  std::erase_if(found, std::not_fn(isJobCheckpointName));
  if (found.empty())
    return;
  CheckpointNotes last;
  for (const std::string &prefix : listed)
    if (CheckpointNotes notes = notesOf(prefix); notes.serial > last.serial)
      last = notes;
  std::multimap<uint64_t, std::string> successors;
  for (const std::string &prefix : found)
    if (CheckpointNotes notes = notesOf(prefix);
        notes.serial > last.serial && (notes.lineage == last.lineage || last.serial == 0))
      successors.emplace(notes.serial, prefix);
  for (const auto &[serial, prefix] : successors)
    listed.insert(listed.begin(), prefix);
}

Result<std::vector<std::string>> listCheckpoints(const std::string &folder, bool withUnlisted) {
  DTF_ASSIGN(std::vector<std::string> listed, readList(folder));
  std::set<std::string> found = prefixesOfFilesIn(folder);
  if (listed.empty() || (!found.empty() && std::ranges::none_of(listed, isPrefix)))
    return orderWithoutList(folder, found);
  addSuccessors(listed, found);
  std::erase_if(found, [&](const std::string &prefix) {
    return !withUnlisted || !isJobCheckpointName(prefix) || std::ranges::count(listed, prefix) > 0;
  });
  DTF_ASSIGN(std::vector<std::string> rest, orderWithoutList(folder, found));
  listed.insert(listed.end(), rest.begin(), rest.end());
  return listed;
}

static Result<std::string> latestIn(const fs::path &folder) {
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(folder));
  if (!prefixes.empty())
    return prefixes.front();
  if (fs::path variables = folder / "variables/variables"; isPrefix(variables))
    return variables.string();
  return Status(StatusCode::NotFound, "the folder '", folder.string(), "' has no checkpoint");
}

Result<Checkpoint> findCheckpoint(const std::string &path) {
  DTF_TRY(checkLocal(path));
  if (isPrefix(path) || isBundleFile(path))
    return Checkpoint::open(path);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    DTF_ASSIGN(std::string prefix, latestIn(path));
    return Checkpoint::open(prefix);
  }
  if (!isRegularFile(path))
    return Status(StatusCode::NotFound, "there is no checkpoint '", path,
                  "': that is no folder, and '", path, ".index' is missing");
  if (fs::path prefix = fs::path(path).replace_extension(); isPrefix(prefix))
    return Checkpoint::open(prefix);
  return Status(StatusCode::Unimplemented, "'", path,
                "' has no .index file beside it. If it is a checkpoint from before "
                "TensorFlow 0.12, save it again with a later one");
}

} // namespace dtf
