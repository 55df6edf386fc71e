// A slot is a file that holds its key, the log of its input files, a NUL, and its bytes.

#include "dtf/Support/CacheSlot.h"

#include "dtf/Support/CacheFolder.h"
#include "dtf/Support/Clock.h"
#include "dtf/Support/Cluster.h"
#include "dtf/Support/FileLog.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

namespace dtf {

namespace fs = std::filesystem;

static constexpr uintmax_t kDefaultMaxBytes = uintmax_t{1} << 30;
static constexpr std::string_view kSuffix = ".cached-dtfb";

/// Empty if there is none. It holds code that will run, so it must be the user's own.
static fs::path openSlotFolder() {
  fs::path folder = defaultCacheFolder();
  return openCacheFolder(folder, fs::perms::others_write) ? folder : fs::path();
}

static Result<std::string> keyOf(std::string_view compiler, const SourceFile &program,
                                 const CompilerOptions &options) {
  std::string key = sha256(compiler) + sha256(program.path) + sha256(program.contents);
  if (program.stored) {
    // Its parameters name the file that any links lead to.
    DTF_ASSIGN(std::string hash, hashOfRange(*program.stored, 0, program.size()));
    key += hash + sha256(program.stored->path());
  }
  // The code of a SavedModel says where its variables are.
  if (std::error_code ignored; program.path == "-" || fs::exists(program.path, ignored))
    key += sha256(fs::absolute(program.path, ignored).string());
  for (const auto &[name, value] : options)
    key += sha256(name) + sha256(value);
  return toHex(sha256(key));
}

static uintmax_t maxBytes() {
  const char *chosen = std::getenv("DTF_CACHE_BYTES");
  Result<uint64_t> bound = parseByteCount(chosen ? chosen : "");
  return bound.ok() ? *bound : kDefaultMaxBytes;
}

/// The folder's group may be able to put files there, and theirs must not be run.
static std::optional<std::string> readOwnFile(const fs::path &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0)
    return std::nullopt;
  absl::Cleanup closeFile = [file] { close(file); };
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)))
    return std::nullopt;
  Result<std::string> contents = readFile(strCat("/proc/self/fd/", file));
  return contents.ok() ? std::optional(std::move(*contents)) : std::nullopt;
}

std::string identityOfLibrary(const fs::path &path) {
  std::error_code ignored;
  return strCat(path, fs::file_size(path, ignored), " ",
                fs::last_write_time(path, ignored).time_since_epoch().count());
}

CacheSlot::CacheSlot(std::string_view compiler, const SourceFile &program,
                     const CompilerOptions &options)
    : folder(openSlotFolder()) {
  // A stored file's key takes a pass over it.
  if (program.stored && folder.empty())
    return;
  if (Result<std::string> key = keyOf(compiler, program, options); key.ok())
    name = *key;
  else
    folder.clear();
}

fs::path CacheSlot::pathWith(std::string_view suffix) const {
  return folder / strCat(name, suffix);
}

std::optional<CacheSlot::Contents> CacheSlot::find() const {
  std::optional<std::string> stored =
      folder.empty() ? std::nullopt : readOwnFile(pathWith(kSuffix));
  if (!stored || !stored->starts_with(name))
    return std::nullopt;
  std::string_view rest = std::string_view(*stored).substr(name.size());
  size_t logBytes = 0;
  while (logBytes < rest.size() && rest[logBytes] != '\0')
    logBytes = std::min(rest.find('\0', logBytes), rest.size()) + 1;
  if (logBytes >= rest.size() || !areFilesUnchanged(rest.substr(0, logBytes)))
    return std::nullopt;
  touchInCache(pathWith(kSuffix));
  return Contents{std::string(rest.substr(0, logBytes)), std::string(rest.substr(logBytes + 1))};
}

void CacheSlot::store(const std::string &inputs, const std::string &bytes) const {
  std::string head = strCat(name, inputs, '\0');
  // A larger one would push out most of the others.
  if (folder.empty() || head.size() + bytes.size() > maxBytes() / 2)
    return;
  // With that suffix, what a killed process has left is trimmed in time.
  std::string partial = pathWith(strCat("-XXXXXX", kSuffix));
  int file = mkostemps(partial.data(), kSuffix.size(), O_CLOEXEC);
  if (file < 0)
    return;
  bool isWritten = writeAll(file, head) && writeAll(file, bytes);
  if (close(file) != 0 || !isWritten || rename(partial.c_str(), pathWith(kSuffix).c_str()) != 0)
    unlink(partial.c_str());
  trimCache(folder, kSuffix, maxBytes());
}

void CacheSlot::lock(const std::stop_token &stop) {
  if (folder.empty())
    return;
  lockFile =
      open(pathWith(".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  auto end = Clock::now() + std::chrono::minutes(1);
  while (lockFile >= 0 && flock(lockFile, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         Clock::now() < end && !stop.stop_requested())
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

CacheSlot::~CacheSlot() {
  if (lockFile < 0)
    return;
  unlink(pathWith(".lock").c_str());
  close(lockFile);
}

} // namespace dtf
