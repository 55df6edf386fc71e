#ifndef DTF_SUPPORT_BUFFER_H
#define DTF_SUPPORT_BUFFER_H

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace dtf {

/// A counted reference to memory from the process's pool. The pool keeps freed memory by size
/// class, so that a steady step gets the same warm pages again.
class Buffer {
public:
  static constexpr size_t kAlignment = 64;
  /// Runs on the contents when the last reference goes.
  using Destructor = void (*)(void *data, size_t bytes);

  /// Returns an empty reference when memory has run out.
  static Buffer allocate(size_t bytes, Destructor destructor = nullptr);
  /// Memory of just this size, which goes back to the system and not to the pool.
  static Buffer allocateExactly(size_t bytes);
  /// Only its first `used` bytes are anybody's. The rest is there to be claimed.
  static Buffer allocateWithRoom(size_t used, size_t bytes);
  /// Returns the pool's unused memory to the system.
  static void trimPool();
  /// How often the pool has had to ask the system for memory.
  static uint64_t systemAllocations();

  Buffer() = default;
  Buffer(const Buffer &other) : header(other.header) {
    if (header)
      header->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer &&other) noexcept : header(std::exchange(other.header, nullptr)) {}
  Buffer &operator=(Buffer other) noexcept {
    std::swap(header, other.header);
    return *this;
  }
  ~Buffer() {
    if (header && header->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
      recycle(header);
  }

  explicit operator bool() const { return header != nullptr; }
  std::byte *data() const { return reinterpret_cast<std::byte *>(header + 1); }
  size_t size() const { return header->bytes; }
  bool isUnshared() const {
    return header && header->references.load(std::memory_order_acquire) == 1;
  }
  /// Gives the caller the bytes from `used` to `wanted`, if those are the next that nobody has.
  bool claim(size_t used, size_t wanted) const {
    return header && wanted <= header->bytes &&
           header->claimed.compare_exchange_strong(used, wanted);
  }

private:
  struct alignas(kAlignment) Header {
    std::atomic<int64_t> references;
    size_t bytes;
    Destructor destructor;
    bool isPooled = true;
    std::atomic<size_t> claimed = SIZE_MAX;
  };
  static void recycle(Header *header);

  Header *header = nullptr;
};

} // namespace dtf

#endif // DTF_SUPPORT_BUFFER_H
