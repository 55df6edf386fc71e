#ifndef DTF_DRIVER_COMPILECACHE_H
#define DTF_DRIVER_COMPILECACHE_H

#include "CompilerLibrary.h"

#include "dtf/Compat/Master.h"
#include "dtf/Support/CacheSlot.h"

namespace dtf {

/// The bundle in the cache for a program and some options. A hit does not load the compiler.
class CacheEntry {
public:
  /// Both must outlive it.
  CacheEntry(const ProgramFile &program, const CompilerOptions &options);

  /// A program that is in memory has one even without a cache.
  const std::string &key() const { return slot.key(); }
  /// Nothing if the entry is absent, or if a file that went into it has changed.
  std::optional<CompiledGraph> find() const;
  /// Of several processes that miss at once, one compiles, and the others take its result.
  Result<CompiledGraph> findOrCompile(Diagnostics *diagnostics = nullptr) &&;

private:
  const ProgramFile &program;
  const CompilerOptions &options;
  CacheSlot slot;
};

Result<proto::Bundle> compileCached(const ProgramFile &program, const CompilerOptions &options,
                                    Diagnostics *diagnostics = nullptr);

} // namespace dtf

#endif // DTF_DRIVER_COMPILECACHE_H
