#ifndef DTF_DRIVER_COMPILECACHE_H
#define DTF_DRIVER_COMPILECACHE_H

#include "CompilerLibrary.h"

#include "dtf/program.pb.h"

namespace dtf {

/// Compiles, unless the same compiler has had the same program and options before. The cache is in
/// `DTF_CACHE_DIR`, or else the user's cache folder; an empty value turns it off. A cache that
/// cannot be read or written only costs time.
Result<proto::Bundle> compileCached(const ProgramFile &program, const CompilerOptions &options,
                                    std::string *diagnostics = nullptr);
/// Only looks.
std::optional<proto::Bundle> findCached(const ProgramFile &program, const CompilerOptions &options);

} // namespace dtf

#endif // DTF_DRIVER_COMPILECACHE_H
