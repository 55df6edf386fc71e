// The files of the cache of compiled programs, which the tools and the compiler's library share.

#ifndef DTF_SUPPORT_CACHESLOT_H
#define DTF_SUPPORT_CACHESLOT_H

#include "dtf/Support/CompileOptions.h"
#include "dtf/Support/SourceFile.h"

#include <filesystem>
#include <stop_token>

namespace dtf {

/// Changes whenever the library at `path` does.
std::string identityOfLibrary(const std::filesystem::path &path);

/// The place in the cache for what one compiler makes of a program with some options. The cache is
/// in `DTF_CACHE_DIR`, or else the user's cache folder; an empty value turns it off. A cache that
/// cannot be read or written only costs time.
class CacheSlot {
public:
  struct Contents {
    /// The `FileLog` of the other files that went into it.
    std::string inputs;
    std::string bytes;
  };

  CacheSlot(std::string_view compiler, const SourceFile &program, const CompilerOptions &options);
  CacheSlot(const CacheSlot &) = delete;
  ~CacheSlot();

  /// A program that is in memory has one even without a cache.
  const std::string &key() const { return name; }
  /// Nothing if the slot is empty, or if a file that went into it has changed.
  std::optional<Contents> find() const;
  /// Keeps others who call this waiting until this object goes, so that of several processes that
  /// miss at once, only one compiles. The holder may be frozen, so a wait ends after a minute.
  void lock(const std::stop_token &stop = {});
  void store(const std::string &inputs, const std::string &bytes) const;

private:
  std::filesystem::path pathWith(std::string_view suffix) const;

  std::filesystem::path folder;
  std::string name;
  int lockFile = -1;
};

} // namespace dtf

#endif // DTF_SUPPORT_CACHESLOT_H
