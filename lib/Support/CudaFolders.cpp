#include "dtf/Support/CudaFolders.h"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cerrno>

namespace dtf {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

Paths foldersInVariable(const char *name) {
  Paths folders;
  if (const char *text = std::getenv(name))
    for (absl::string_view entry : absl::StrSplit(text, ':'))
      if (!entry.empty() && entry.front() == '/')
        folders.push_back((fs::path(std::string(entry)) / "").parent_path());
  return folders;
}

/// The last name comes first, so that CUDA 13 goes before 12.
static Paths childrenOf(const fs::path &folder, std::string_view prefix = {}) {
  Paths children;
  std::error_code error;
  for (fs::directory_iterator each(folder, error), end; each != end; each.increment(error))
    if (each->path().filename().string().starts_with(prefix))
      children.push_back(each->path());
  std::ranges::sort(children, std::greater());
  return children;
}

/// Where dtf's own wheel is, if this code is part of one.
static Paths ownPackageFolder() {
  Dl_info symbol{};
  link_map *file = nullptr;
  if (dladdr1(reinterpret_cast<void *>(&cudaFolders), &symbol, reinterpret_cast<void **>(&file),
              RTLD_DL_LINKMAP) == 0)
    return {};
  // The program itself is listed without a name.
  const char *path = *file->l_name ? file->l_name : "/proc/self/exe";
  std::error_code error;
  for (fs::path folder = fs::canonical(path, error); folder.has_relative_path();
       folder = folder.parent_path())
    if (folder.filename() == "site-packages" || folder.filename() == "dist-packages")
      return {folder};
  return {};
}

static Paths pythonPrefixes() {
  Paths prefixes;
  auto add = [&](const Paths &more) { prefixes.insert(prefixes.end(), more.begin(), more.end()); };
  // A virtual environment's Python is a link, so only the name that it was called by tells.
  if (fs::path called = program_invocation_name;
      called.is_absolute() && called.filename().string().starts_with("python"))
    add({called.parent_path().parent_path()});
  add(foldersInVariable("VIRTUAL_ENV"));
  add(foldersInVariable("CONDA_PREFIX"));
  std::error_code error;
  for (const fs::path &folder : foldersInVariable("PATH"))
    if (fs::exists(folder / "python3", error))
      add({folder.parent_path()});
  for (const fs::path &home : foldersInVariable("HOME"))
    add({home / ".local"});
  add({"/usr/local"});
  return prefixes;
}

static Paths packageFolders() {
  Paths folders = foldersInVariable("PYTHONPATH");
  std::ranges::copy(ownPackageFolder(), std::back_inserter(folders));
  for (const fs::path &prefix : pythonPrefixes())
    for (const fs::path &python : childrenOf(prefix / "lib", "python3"))
      folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
  return folders;
}

Paths cudaFolders(std::string home) {
  if (const char *named = std::getenv("CUDA_HOME"); named && home.empty())
    home = named;
  Paths folders;
  auto add = [&](const Paths &more) {
    for (const fs::path &folder : more)
      if (std::ranges::find(folders, folder) == folders.end())
        folders.push_back(folder);
  };
  if (!home.empty())
    add({home});
  // The wheels of CUDA 13 share `nvidia/cu13`. Those of 12, and cuDNN's, have a folder each.
  for (const fs::path &packages : packageFolders())
    add(childrenOf(packages / "nvidia"));
  add(foldersInVariable("CONDA_PREFIX"));
  if (home.empty())
    add({kUsualCudaHome});
  return folders;
}

} // namespace dtf
