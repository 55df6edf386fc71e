#include "DiskCache.h"

#include "dtf/Support/CacheFolder.h"
#include "dtf/Support/Files.h"

namespace dtf {

namespace fs = std::filesystem;

static constexpr std::string_view kSuffix = ".dtf-weights";
/// The cache leaves this much of the disk to checkpoints and all else, or half of a small one.
static constexpr uint64_t kSpareBytes = uint64_t{8} << 30;

bool DiskCache::open() const {
  // The hash does not stand up to forgery.
  return openCacheFolder(options.folder, fs::perms::group_write | fs::perms::others_write);
}

std::string DiskCache::pathOf(const std::string &hash) const {
  return strCat(options.folder, "/", hash, kSuffix);
}

std::optional<StoredBytes> DiskCache::find(const std::string &hash, uint64_t size) const {
  if (options.folder.empty() || !isRegularFile(pathOf(hash)) || !open())
    return std::nullopt;
  touchInCache(pathOf(hash));
  return StoredBytes{pathOf(hash), 0, size, hash};
}

std::optional<OutputFile> DiskCache::begin(const std::string &hash, uint64_t size) {
  // The folder above is the compiler's cache too, and must be as private.
  std::ignore = createPrivateFolder(fs::path(options.folder).parent_path());
  if (size > options.maxBytes || !open())
    return std::nullopt;
  std::scoped_lock lock(mutex);
  if (size > room) {
    // Room for many small ones at once saves listing the folder for each.
    room = std::max(size, options.maxBytes / 64);
    trimCache(options.folder, kSuffix, options.maxBytes - room);
  }
  std::error_code error;
  fs::space_info disk = fs::space(options.folder, error);
  if (error || disk.available < size + std::min<uint64_t>(kSpareBytes, disk.capacity / 2))
    return std::nullopt;
  Result<OutputFile> file = OutputFile::create(pathOf(hash), 0600);
  if (!file.ok())
    return std::nullopt;
  room -= size;
  return std::move(*file);
}

} // namespace dtf
