// Folders of files that only save time. One that cannot be read or written is no error.

#ifndef DTF_SUPPORT_CACHEFOLDER_H
#define DTF_SUPPORT_CACHEFOLDER_H

#include <filesystem>

namespace dtf {

/// `DTF_CACHE_DIR`, or else dtf's folder among the user's caches. Empty if there is to be no cache.
std::filesystem::path defaultCacheFolder();

/// Creates the folder if it is missing, for the user alone. Returns whether it belongs to the user,
/// and has none of the `forbidden` permissions.
bool openCacheFolder(const std::filesystem::path &folder, std::filesystem::perms forbidden);

/// Marks a file as just used.
void touchInCache(const std::filesystem::path &file);

/// Of the files that have `marker` in their names, keeps the most recently used that fit
/// `maxBytes`. A reader that has one open keeps it.
void trimCache(const std::filesystem::path &folder, std::string_view marker, uintmax_t maxBytes);

} // namespace dtf

#endif // DTF_SUPPORT_CACHEFOLDER_H
