#ifndef DTF_RUNTIME_WEIGHTS_DISKCACHE_H
#define DTF_RUNTIME_WEIGHTS_DISKCACHE_H

#include "dtf/Runtime/Task.h"
#include "dtf/Support/StoredBytes.h"

namespace dtf {

/// The parameters that a task has been sent, each in a file that is named by its hash. Threads and
/// tasks may share one folder.
class DiskCache {
public:
  explicit DiskCache(WeightsCacheOptions options) : options(std::move(options)) {}

  /// Where the parameter would be, which reading then confirms.
  std::optional<StoredBytes> find(const std::string &hash, uint64_t size) const;
  /// Makes room. Nothing if the cache is off, or the parameter does not fit it or the disk.
  std::optional<OutputFile> begin(const std::string &hash, uint64_t size);

private:
  bool open() const;
  std::string pathOf(const std::string &hash) const;

  const WeightsCacheOptions options;
  std::mutex mutex;
  /// What the last trimming has made room for, and has not been used.
  uint64_t room = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_WEIGHTS_DISKCACHE_H
