#include "HugePages.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <span>

namespace dtf {

static size_t inWholePages(size_t bytes) {
  constexpr size_t page = 4096;
  return (bytes + page - 1) / page * page;
}

void *mapSideBySide(size_t bytes) {
  constexpr size_t leastRegion = 32 * kHugePage;
  static std::mutex mutex;
  static std::span<std::byte> unused;
  bytes = inWholePages(bytes);
  std::scoped_lock lock(mutex);
  if (unused.size() < bytes) {
    size_t size = std::max(bytes, leastRegion);
    void *region = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
      return nullptr;
    madvise(region, size, MADV_HUGEPAGE);
    if (!unused.empty())
      munmap(unused.data(), unused.size());
    unused = {static_cast<std::byte *>(region), size};
  }
  std::byte *block = unused.data();
  unused = unused.subspan(bytes);
  return block;
}

void unmapBlock(void *block, size_t bytes) { munmap(block, inWholePages(bytes)); }

} // namespace dtf
