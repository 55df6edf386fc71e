#ifndef DTF_DRIVER_COMPILECACHE_H
#define DTF_DRIVER_COMPILECACHE_H

#include "CompilerLibrary.h"

#include "dtf/Compat/Master.h"

#include <filesystem>

namespace dtf {

/// The place in the cache for what this compiler makes of a program with some options. The cache is
/// in `DTF_CACHE_DIR`, or else the user's cache folder; an empty value turns it off. A cache that
/// cannot be read or written only costs time.
class CacheEntry {
public:
  /// Both must outlive it.
  CacheEntry(const ProgramFile &program, const CompilerOptions &options);

  /// A program that is in memory has one even without a cache.
  const std::string &key() const { return name; }
  /// Nothing if the entry is absent, or if a file that went into it has changed.
  std::optional<CompiledGraph> find() const;
  /// Of several processes that miss at once, one compiles, and the others take its result.
  Result<CompiledGraph> findOrCompile(Diagnostics *diagnostics = nullptr) const;

private:
  std::filesystem::path pathWith(std::string_view suffix) const;
  void store(const std::string &inputs, const std::string &bundle) const;

  const ProgramFile &program;
  const CompilerOptions &options;
  std::filesystem::path folder;
  std::string name;
};

Result<proto::Bundle> compileCached(const ProgramFile &program, const CompilerOptions &options,
                                    Diagnostics *diagnostics = nullptr);

} // namespace dtf

#endif // DTF_DRIVER_COMPILECACHE_H
