#include "ByteStream.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace dtf {

static constexpr std::string_view kWildcards = "*?[\\";

/// Unlike a shell, and like TensorFlow, a wildcard also matches names that begin with a dot.
static void addMatches(const std::string &folder, const std::string &part,
                       std::vector<std::string> &found) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (part.find_first_of(kWildcards) == std::string::npos) {
    if (fs::exists(folder + part, error))
      found.push_back(folder + part);
    return;
  }
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (std::string name = entry->path().filename(); fnmatch(part.c_str(), name.c_str(), 0) == 0)
      found.push_back(folder + name);
}

Result<std::vector<std::string>> matchFiles(const std::string &pattern) {
  DTF_ASSIGN(std::string local, localPathOf(pattern));
  std::vector<std::string> found;
  if (local.empty())
    return found;
  // The names begin with the folder that comes before any wildcard, which is "./" if there is none.
  size_t slash = local.rfind('/', local.find_first_of(kWildcards));
  if (slash == std::string::npos) {
    local.insert(0, "./");
    slash = 1;
  }
  found.push_back(local.substr(0, slash));
  while (slash != std::string::npos) {
    size_t first = slash + 1;
    slash = local.find('/', first);
    for (const std::string &folder : std::exchange(found, {}))
      addMatches(folder + "/", local.substr(first, slash - first), found);
  }
  std::ranges::sort(found);
  return found;
}

} // namespace dtf
