#include "dtf/Support/Buffer.h"

#include "HugePages.h"

#include "dtf/Support/MemoryLimit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <malloc.h>
#include <mutex>
#include <new>
#include <sys/mman.h>

namespace dtf {
namespace {

/// Lasting blocks from this size on lose little by taking whole pages.
constexpr size_t kLeastMappedBytes = size_t{64} << 10;
constexpr size_t kLargestAllocation = size_t{1} << 46;
/// The pool may always hold this much unused memory.
constexpr size_t kIdleAllowance = size_t{64} << 20;

/// Sizes round up to one of eight steps between two powers of two.
struct SizeClass {
  static constexpr size_t kCount = size_t{48} * 8;

  explicit SizeClass(size_t wanted) {
    size_t last = std::max(wanted, 2 * Buffer::kAlignment) - 1;
    int shift = std::bit_width(last) - 4;
    size_t step = last >> shift;
    index = (static_cast<size_t>(shift) * 8) + (step - 8);
    bytes = (step + 1) << shift;
  }

  size_t index;
  size_t bytes;
};

/// What malloc adds to an aligned block. It matters only for small ones.
size_t overheadOf(size_t bytes) { return bytes < 4096 ? Buffer::kAlignment : 0; }

/// What the memory in use may come to, for the sake of an allocation of this size.
uint64_t ceilingFor(size_t bytes) {
  uint64_t limit = memoryLimit();
  return bytes < kHugePage ? std::max(limit, limit + (limit / 16)) : limit;
}

class Pool {
public:
  void *take(SizeClass size) {
    {
      std::scoped_lock lock(mutex);
      if (Free *block = freeLists[size.index]) {
        freeLists[size.index] = block->next;
        idleBytes -= size.bytes;
        liveBytes += size.bytes;
        highWater = std::max(highWater, liveBytes + countedBytes);
        return block;
      }
      // Changing shapes would otherwise leave memory behind in every size class.
      if (idleBytes > std::max(kIdleAllowance, peakBytes))
        releaseIdle();
    }
    size_t cost = size.bytes + overheadOf(size.bytes);
    // Claimed before it is asked for, so that two threads do not both get the last of it.
    heldBytes += cost;
    void *block = nullptr;
    if (staysWithin(ceilingFor(size.bytes))) {
      block = askSystem(size.bytes);
      if (!block) {
        trim();
        block = askSystem(size.bytes);
      }
    }
    if (!block) {
      heldBytes -= cost;
      return nullptr;
    }
    std::scoped_lock lock(mutex);
    liveBytes += size.bytes;
    peakBytes = std::max(peakBytes, liveBytes);
    highWater = std::max(highWater, liveBytes + countedBytes);
    return block;
  }

  void give(void *block, SizeClass size) {
    std::scoped_lock lock(mutex);
    freeLists[size.index] = new (block) Free{freeLists[size.index], size.bytes};
    idleBytes += size.bytes;
    liveBytes -= size.bytes;
  }

  /// What is unused may be the earlier form of these very contents, so it goes first.
  void *takeExactly(size_t bytes) {
    if (std::scoped_lock lock(mutex); idleBytes >= bytes / 2 && bytes >= kHugePage)
      releaseIdle();
    count(static_cast<int64_t>(bytes));
    void *block = nullptr;
    if (staysWithin(ceilingFor(bytes)))
      block = bytes < kLeastMappedBytes ? askSystem(bytes) : mapSideBySide(bytes);
    if (!block)
      count(-static_cast<int64_t>(bytes));
    std::scoped_lock lock(mutex);
    highWater = std::max(highWater, liveBytes + countedBytes);
    return block;
  }

  void count(int64_t bytes) { countedBytes.fetch_add(bytes, std::memory_order_relaxed); }

  /// Whether all that is held, and `more`, is within `ceiling`. Past the limit, unused memory goes
  /// first.
  bool staysWithin(uint64_t ceiling, uint64_t more = 0) {
    if (heldBytes + countedBytes + more <= memoryLimit())
      return true;
    std::scoped_lock lock(mutex);
    releaseIdle();
    return heldBytes + countedBytes + more <= ceiling;
  }

  void trim() {
    std::scoped_lock lock(mutex);
    releaseIdle();
    peakBytes = liveBytes;
  }

  size_t inUse() {
    std::scoped_lock lock(mutex);
    return liveBytes + countedBytes;
  }

  size_t mostInUse(bool restart) {
    std::scoped_lock lock(mutex);
    size_t now = liveBytes + countedBytes;
    highWater = std::max(highWater, now);
    return restart ? std::exchange(highWater, now) : highWater;
  }

  uint64_t numSystemAllocations() const { return systemAllocations; }

private:
  struct Free {
    Free *next;
    size_t bytes;
  };

  void *askSystem(size_t bytes) {
    ++systemAllocations;
    bool huge = bytes >= kHugePage;
    void *block = nullptr;
    if (posix_memalign(&block, huge ? kHugePage : Buffer::kAlignment, bytes) != 0)
      return nullptr;
    if (huge)
      madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void releaseIdle() {
    if (idleBytes == 0)
      return;
    for (Free *&list : freeLists) {
      while (list) {
        heldBytes -= list->bytes + overheadOf(list->bytes);
        std::free(std::exchange(list, list->next));
      }
    }
    idleBytes = 0;
  }

  std::mutex mutex;
  std::array<Free *, SizeClass::kCount> freeLists{};
  size_t idleBytes = 0;
  size_t liveBytes = 0;
  size_t peakBytes = 0;
  /// As `peakBytes`, but with the counted memory, and it outlasts a trim.
  size_t highWater = 0;
  /// All that the pool has from the system, in use or not.
  std::atomic<size_t> heldBytes = 0;
  std::atomic<size_t> countedBytes = 0;
  std::atomic<uint64_t> systemAllocations = 0;
};

constinit Pool pool;

} // namespace

Buffer Buffer::allocate(size_t bytes, Destructor destructor) {
  Buffer buffer;
  if (bytes > kLargestAllocation)
    return buffer;
  if (void *block = pool.take(SizeClass(sizeof(Header) + bytes)))
    buffer.header = new (block) Header{1, bytes, destructor};
  return buffer;
}

Buffer Buffer::allocateExactly(size_t bytes) {
  Buffer buffer;
  if (bytes > kLargestAllocation)
    return buffer;
  if (void *block = pool.takeExactly(sizeof(Header) + bytes))
    buffer.header = new (block) Header{1, bytes, nullptr, /*isPooled=*/false};
  return buffer;
}

Buffer Buffer::allocateWithRoom(size_t used, size_t bytes) {
  Buffer buffer = allocate(bytes);
  if (buffer)
    buffer.header->claimed = used;
  return buffer;
}

void Buffer::recycle(Header *header) {
  if (!header->isPooled) {
    size_t bytes = sizeof(Header) + header->bytes;
    pool.count(-static_cast<int64_t>(bytes));
    return bytes < kLeastMappedBytes ? std::free(header) : unmapBlock(header, bytes);
  }
  if (header->destructor)
    header->destructor(header + 1, header->bytes);
  pool.give(header, SizeClass(sizeof(Header) + header->bytes));
}

uint64_t allocationSize(uint64_t bytes) {
  return bytes > kLargestAllocation ? bytes : SizeClass(Buffer::kAlignment + bytes).bytes;
}

uint64_t memoryInUse() { return pool.inUse(); }

uint64_t peakMemory(bool restart) { return pool.mostInUse(restart); }

Status checkMemoryFor(uint64_t bytes) {
  if (bytes <= kLargestAllocation && pool.staysWithin(memoryLimit(), bytes))
    return {};
  return Status(StatusCode::ResourceExhausted, "out of memory: ", formatBytes(memoryInUse()),
                " are in use, and ", formatBytes(bytes), " more would pass the limit of ",
                formatBytes(memoryLimit()));
}

void countMemory(int64_t bytes) { pool.count(bytes); }

bool tryToCountMemory(uint64_t bytes) {
  if (bytes > kLargestAllocation)
    return false;
  pool.count(static_cast<int64_t>(bytes));
  if (pool.staysWithin(ceilingFor(bytes)))
    return true;
  pool.count(-static_cast<int64_t>(bytes));
  return false;
}

void Buffer::trimPool() {
  pool.trim();
  malloc_trim(0);
}

uint64_t Buffer::systemAllocations() { return pool.numSystemAllocations(); }

} // namespace dtf
