#ifndef DTF_TEST_CUDA_STANDIN_MEMORY_H
#define DTF_TEST_CUDA_STANDIN_MEMORY_H

#include <cuda.h>

#include <cstdint>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace standin {

/// What a real driver would answer with an error, or with undefined behaviour.
struct Fault : std::runtime_error {
  template <typename... Parts>
  explicit Fault(CUresult code, const Parts &...parts)
      : runtime_error(join(parts...)), code(code) {}

  template <typename... Parts>
  static std::string join(const Parts &...parts) {
    std::ostringstream out;
    ((out << parts), ...);
    return out.str();
  }

  CUresult code;
};

/// Fresh memory holds this byte: a NaN as any float, and out of range as any index.
constexpr std::byte kPoison{0xFF};

/// One allocation. A device's addresses lie where the host has no memory, with gaps between them.
struct Region {
  static constexpr int kPinned = -1;

  bool holds(uint64_t start, uint64_t count) const {
    return start - address <= bytes && count <= bytes - (start - address);
  }
  std::byte *at(uint64_t start) const { return data + (start - address); }

  uint64_t address = 0, bytes = 0;
  std::byte *data = nullptr;
  /// The device, or `kPinned`.
  int owner = kPinned;
};

/// What some work has read and written: in each allocation, from the first byte to the last.
struct Footprint {
  void add(const Region &region, uint64_t address, uint64_t bytes, bool writes);
  bool conflictsWith(const Footprint &other) const;

  /// Unless it is null, all work adds to it.
  static Footprint *current;
  /// By the allocation, and whether it is written.
  std::map<std::pair<uint64_t, bool>, std::pair<uint64_t, uint64_t>> ranges;
};

Region allocate(int owner, uint64_t bytes);
void release(bool isPinned, uint64_t address);
uint64_t bytesHeldBy(int owner);

/// The allocation that holds all of the range.
const Region &regionOf(uint64_t address, uint64_t bytes);
/// As `regionOf`, for memory that must be `owner`'s.
std::byte *resolve(int owner, uint64_t address, uint64_t bytes);
/// As `resolve`, for work that reads or writes all of the range.
std::byte *touch(int owner, uint64_t address, uint64_t bytes, bool writes);
/// As `resolve`, but with the code of a call that is refused, which no one takes for a sticky one.
void checkArgument(int owner, uint64_t address, uint64_t bytes);

/// Overwrites the start of a workspace, as a library would.
void scribble(int device, uint64_t workspace, uint64_t bytes);

inline bool overlap(uint64_t first, uint64_t firstBytes, uint64_t second, uint64_t secondBytes) {
  return first < second + secondBytes && second < first + firstBytes;
}

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_MEMORY_H
