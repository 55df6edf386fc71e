#include "Library.h"

#include "dtf/Support/CudaFolders.h"
#include "dtf/Support/Files.h"

#include <dlfcn.h>
#include <link.h>

namespace dtf::gpu {

Library::Library(const std::vector<std::string> &files, Explain explain) : explain(explain) {
  for (const std::string &file : files) {
    handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (link_map *loaded = nullptr; handle) {
      path = dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&loaded)) == 0 ? loaded->l_name
                                                                                : file;
      problem.clear();
      return;
    }
    if (problem.empty())
      problem = dlerror();
  }
}

void *Library::find(const char *symbol) {
  void *address = handle ? dlsym(handle, symbol) : nullptr;
  if (!address && missing.empty())
    missing = symbol;
  return address;
}

std::string Library::whyUnusable() const {
  return !problem.empty() || missing.empty() ? problem : strCat(path, " lacks ", missing);
}

std::vector<std::string> placesOfLibrary(const std::vector<std::string> &names) {
  // An embedding program's copy is shared, since a second one would take as much memory again.
  for (const std::string &name : names)
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      return {name};
  std::vector<std::filesystem::path> folders = foldersInVariable("LD_LIBRARY_PATH");
  for (const std::filesystem::path &root : cudaFolders())
    folders.insert(folders.end(), {root / "lib64", root / "lib"});
  std::vector<std::string> places;
  auto lookIn = [&](const std::filesystem::path &folder) {
    for (const std::string &name : names)
      if (isRegularFile(folder / name))
        places.push_back(folder / name);
  };
  std::ranges::for_each(folders, lookIn);
  places.insert(places.end(), names.begin(), names.end());
  lookIn(std::filesystem::path(kUsualCudaHome) / "lib64");
  return places;
}

} // namespace dtf::gpu
