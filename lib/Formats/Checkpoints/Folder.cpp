#include "dtf/Formats/CheckpointFolder.h"

#include "dtf/Support/Files.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

namespace dtf {

namespace fs = std::filesystem;

static constexpr std::string_view kStem = "model.ckpt-";

static bool isPrefix(const fs::path &path) { return isRegularFile(path.string() + ".index"); }

Result<std::vector<std::string>> listCheckpoints(const std::string &folder) {
  fs::path list = fs::path(folder) / "checkpoint";
  std::vector<std::string> prefixes;
  if (!isRegularFile(list))
    return prefixes;
  DTF_ASSIGN(std::string text, readFile(list));
  std::string latest;
  for (const std::string &line : strSplit(text, '\n')) {
    size_t open = line.find('"');
    std::string name;
    if (open == std::string::npos ||
        !absl::CUnescape(line.substr(open + 1, line.rfind('"') - open - 1), &name))
      continue;
    // Paths may be absolute, and the folder may have been copied since.
    fs::path beside = folder / fs::path(name).filename();
    fs::path prefix = isPrefix(beside) ? beside : folder / fs::path(name);
    (line.find("all_model_checkpoint_paths") < open ? prefixes.emplace_back() : latest) = prefix;
  }
  if (latest.empty())
    return Status(StatusCode::DataLoss, "'", list.string(), "' names no checkpoint");
  std::erase(prefixes, latest);
  prefixes.push_back(latest);
  std::ranges::reverse(prefixes);
  return prefixes;
}

static Result<std::string> latestIn(const fs::path &folder) {
  if (fs::path variables = folder / "variables/variables"; isPrefix(variables))
    return variables.string();
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(folder));
  if (!prefixes.empty())
    return prefixes.front();
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    if (file->path().extension() == ".index")
      prefixes.push_back(fs::path(file->path()).replace_extension());
  if (prefixes.size() == 1)
    return prefixes.front();
  std::ranges::sort(prefixes);
  return Status(StatusCode::NotFound, "the folder '", folder.string(), "' ",
                prefixes.empty() ? "has no checkpoint"
                                 : "does not say which is its latest checkpoint; name one of " +
                                       strJoin(prefixes, ", ", 8));
}

Result<Checkpoint> findCheckpoint(const std::string &path) {
  DTF_TRY(checkLocal(path));
  if (isPrefix(path))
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

/// Removes those of the `obsolete` checkpoints that are named as ours are, and what a crash left
/// half-written.
static void sweep(const fs::path &folder, const std::vector<std::string> &obsolete) {
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    fs::path path = file->path();
    bool isDead = path.extension() == kPartialSuffix ||
                  std::ranges::count(obsolete, fs::path(path).replace_extension().string()) > 0;
    if (std::error_code ignored; isDead && path.filename().string().starts_with(kStem))
      fs::remove(path, ignored);
  }
}

Result<std::string> addCheckpoint(const std::string &folder, int64_t step,
                                  const std::function<Status(CheckpointWriter &)> &fill,
                                  size_t keep) {
  DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(folder));
  // Two files cannot be replaced as one, so a checkpoint is never overwritten.
  std::string prefix = fs::path(folder) / strCat(kStem, step);
  for (int copy = 2; isPrefix(prefix); ++copy)
    prefix = fs::path(folder) / strCat(kStem, step, "_", copy);
  DTF_ASSIGN(CheckpointWriter writer, CheckpointWriter::create(prefix));
  DTF_TRY(fill(writer));
  DTF_TRY(writer.commit());

  prefixes.insert(prefixes.begin(), prefix);
  auto firstObsolete = prefixes.begin() + static_cast<ptrdiff_t>(std::min(prefixes.size(), keep));
  std::vector<std::string> obsolete(firstObsolete, prefixes.end());
  prefixes.erase(firstObsolete, prefixes.end());
  auto quoted = [&](const fs::path &path) {
    return strCat('"', absl::CEscape(path.lexically_proximate(folder).string()), "\"\n");
  };
  std::string list = "model_checkpoint_path: " + quoted(prefix);
  for (const std::string &each : std::views::reverse(prefixes))
    list += "all_model_checkpoint_paths: " + quoted(each);
  DTF_TRY(commitFile(fs::path(folder) / "checkpoint", list));
  sweep(folder, obsolete);
  return prefix;
}

} // namespace dtf
