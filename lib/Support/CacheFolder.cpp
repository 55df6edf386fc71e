#include "dtf/Support/CacheFolder.h"

#include "dtf/Support/Files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace dtf {

namespace fs = std::filesystem;

fs::path defaultCacheFolder() {
  if (const char *chosen = std::getenv("DTF_CACHE_DIR"))
    return chosen;
  if (const char *caches = std::getenv("XDG_CACHE_HOME"); caches && *caches)
    return fs::path(caches) / "dtf";
  const char *home = std::getenv("HOME");
  return home ? fs::path(home) / ".cache/dtf" : fs::path();
}

bool openCacheFolder(const fs::path &folder, fs::perms forbidden) {
  struct stat status{};
  return !folder.empty() && createPrivateFolder(folder).ok() &&
         stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & static_cast<mode_t>(forbidden)) == 0;
}

void touchInCache(const fs::path &file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

void trimCache(const fs::path &folder, std::string_view marker, uintmax_t maxBytes) {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    std::tuple entry(file->last_write_time(gone), file->file_size(gone), file->path());
    if (!gone && file->path().filename().string().find(marker) != std::string::npos)
      files.push_back(entry);
  }
  std::ranges::sort(files, std::greater());
  for (const auto &[time, bytes, path] : files) {
    if (bytes <= maxBytes)
      maxBytes -= bytes;
    else
      fs::remove(path, error);
  }
}

} // namespace dtf
