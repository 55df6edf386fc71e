// Finds and calls NVIDIA's libraries. They are loaded on demand, so that neither building nor
// running dtf needs them.

#ifndef DTF_RUNTIME_GPU_LIBRARY_H
#define DTF_RUNTIME_GPU_LIBRARY_H

#include "dtf/Support/Status.h"

#include <vector>

namespace dtf::gpu {

/// A shared library that stays loaded.
class Library {
public:
  using Explain = Status (*)(const char *function, int result);

  /// Opens the first of `files` that loads.
  Library(const std::vector<std::string> &files, Explain explain);

  void *find(const char *symbol);
  /// Empty if it has all that was asked for.
  std::string whyUnusable() const;

  const Explain explain;
  /// The file that was loaded, or why none was; and the first symbol that was not found.
  std::string path, problem, missing;

private:
  void *handle = nullptr;
};

/// Where to look for one of NVIDIA's libraries, which may have any of `names`: among those that the
/// process has loaded, in LD_LIBRARY_PATH, in CUDA's folders, and then where the system looks.
std::vector<std::string> placesOfLibrary(const std::vector<std::string> &names);

/// A function that returns 0, or an error's number.
template <typename... Parameters>
struct Entry {
  Entry(Library &library, const char *name)
      : name(name), explain(library.explain),
        raw(reinterpret_cast<int (*)(Parameters...)>(library.find(name))) {}

  Status operator()(Parameters... arguments) const {
    int result = raw(arguments...);
    return result == 0 ? Status() : explain(name, result);
  }

  const char *name;
  Library::Explain explain;
  int (*raw)(Parameters...);
};

/// Destroys a handle through the library that made it.
template <typename Handle>
struct Release {
  void operator()(Handle handle) const { destroy(handle); }
  int (*destroy)(Handle) = nullptr;
};
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

template <typename Handle, typename... Parameters, typename... Arguments>
Result<Owned<Handle>> make(const Entry<Handle *, Parameters...> &create,
                           const Entry<Handle> &destroy, Arguments... arguments) {
  Handle handle = nullptr;
  DTF_TRY(create(&handle, arguments...));
  return Owned<Handle>(handle, {destroy.raw});
}

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_LIBRARY_H
