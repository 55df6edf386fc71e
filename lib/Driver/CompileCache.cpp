#include "CompileCache.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace dtf {

namespace fs = std::filesystem;

static constexpr uintmax_t kDefaultMaxBytes = uintmax_t{1} << 30;
static constexpr std::string_view kSuffix = ".cached-dtfb";

/// Empty if there is none. It holds code that will run, so only its owner may be able to write it.
static fs::path openFolder() {
  fs::path folder;
  if (const char *chosen = std::getenv("DTF_CACHE_DIR"))
    folder = chosen;
  else if (const char *caches = std::getenv("XDG_CACHE_HOME"); caches && *caches)
    folder = fs::path(caches) / "dtf";
  else if (const char *home = std::getenv("HOME"))
    folder = fs::path(home) / ".cache/dtf";
  std::error_code ignored;
  if (fs::create_directories(folder, ignored))
    fs::permissions(folder, fs::perms::owner_all, ignored);
  struct stat status{};
  bool isPrivate = stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
                   !(status.st_mode & S_IWOTH);
  return isPrivate ? folder : fs::path();
}

static std::string keyOf(const ProgramFile &program, const CompilerOptions &options) {
  std::string key = sha256(compilerIdentity()) + sha256(program.path) + sha256(program.contents);
  // A SavedModel's code says where its variables are, and holds its vocabularies.
  if (fs::path path = program.path; path.stem() == "saved_model") {
    std::error_code error;
    key += sha256(fs::absolute(path, error).string());
    for (fs::directory_iterator asset(path.parent_path() / "assets", error), end;
         !error && asset != end; asset.increment(error))
      key +=
          sha256(strCat(asset->path(), asset->last_write_time(error).time_since_epoch().count()));
  }
  for (const auto &[name, value] : options)
    key += sha256(name) + sha256(value);
  return toHex(sha256(key));
}

/// Removes the least recently used files beyond the bound. A reader that has one open keeps it.
static void trim(const fs::path &folder) {
  const char *chosen = std::getenv("DTF_CACHE_BYTES");
  Result<uint64_t> bound = parseByteCount(chosen ? chosen : "");
  uintmax_t maxBytes = bound.ok() ? *bound : kDefaultMaxBytes;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    std::tuple entry(file->last_write_time(gone), file->file_size(gone), file->path());
    if (!gone && file->path().extension() == kSuffix)
      files.push_back(entry);
  }
  std::ranges::sort(files, std::greater());
  uintmax_t total = 0;
  for (const auto &[time, bytes, path] : files) {
    total += bytes;
    if (total > maxBytes)
      fs::remove(path, error);
  }
}

std::optional<proto::Bundle> findCached(const ProgramFile &program,
                                        const CompilerOptions &options) {
  fs::path folder = openFolder();
  if (folder.empty())
    return std::nullopt;
  fs::path path = folder / strCat(keyOf(program, options), kSuffix);
  Result<std::string> stored = readFile(path);
  Result<proto::Bundle> bundle = stored.ok() ? decodeBundle(*stored) : stored.status();
  if (!bundle.ok())
    return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::move(*bundle);
}

Result<proto::Bundle> compileCached(const ProgramFile &program, const CompilerOptions &options,
                                    std::string *diagnostics) {
  if (std::optional<proto::Bundle> cached = findCached(program, options))
    return std::move(*cached);
  fs::path folder = openFolder();
  DTF_ASSIGN(CompilerOutputs outputs, invokeCompiler("dtf_compile", program, options, diagnostics));
  if (!folder.empty() &&
      writeFile(folder / strCat(keyOf(program, options), kSuffix), outputs["bundle"]).ok())
    trim(folder);
  return decodeBundle(outputs["bundle"]);
}

} // namespace dtf
