// Linux grants more memory than it has, and kills the process that then uses it. So that a step
// fails instead, the process keeps its tensors, strings and state within a limit of its own.

#ifndef DTF_SUPPORT_MEMORYLIMIT_H
#define DTF_SUPPORT_MEMORYLIMIT_H

#include "dtf/Support/Status.h"

#include <new>

namespace dtf {

/// By default, nine tenths of what the machine and the process's control group allow. Small
/// allocations may pass it by a 16th, so that a full task can still run the steps that empty it.
uint64_t memoryLimit();
void setMemoryLimit(uint64_t bytes);

/// What a buffer of this size counts against the limit: the pool rounds up.
uint64_t allocationSize(uint64_t bytes);

/// What the pool's buffers and the counted memory take now.
uint64_t memoryInUse();
/// The most that they have taken at once. With `restart`, it counts anew from now.
uint64_t peakMemory(bool restart = false);

/// Fails unless the limit itself leaves room for `bytes` more. State that grows asks this first.
Status checkMemoryFor(uint64_t bytes);

/// Counts memory that is not from the pool, whatever the limit.
void countMemory(int64_t bytes);
/// Counts it only if the limit allows that.
[[nodiscard]] bool tryToCountMemory(uint64_t bytes);

/// For containers whose size follows a program's data. At the limit it throws `std::bad_alloc`.
template <typename T>
struct CountingAllocator {
  using value_type = T; // NOLINT(readability-identifier-naming)

  CountingAllocator() = default;
  template <typename U>
  CountingAllocator(const CountingAllocator<U> &) {}
  bool operator==(const CountingAllocator &) const = default;

  T *allocate(size_t count) {
    if (!tryToCountMemory(costOf(count)))
      throw std::bad_alloc();
    if (void *block = ::operator new(count * sizeof(T), std::nothrow))
      return static_cast<T *>(block);
    countMemory(-costOf(count));
    throw std::bad_alloc();
  }
  void deallocate(T *block, size_t count) {
    ::operator delete(static_cast<void *>(block));
    countMemory(-costOf(count));
  }

private:
  /// With malloc's header and rounding.
  static int64_t costOf(size_t count) { return static_cast<int64_t>(count * sizeof(T)) + 16; }
};

} // namespace dtf

#endif // DTF_SUPPORT_MEMORYLIMIT_H
