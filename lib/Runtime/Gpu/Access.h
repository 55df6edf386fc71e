#ifndef DTF_RUNTIME_GPU_ACCESS_H
#define DTF_RUNTIME_GPU_ACCESS_H

#include "Api.h"

#include "dtf/Support/Tensor.h"

#include <absl/container/inlined_vector.h>

namespace dtf::gpu {

inline Address addressOf(const Tensor &tensor) { return addressOf(tensor.data()); }

/// Memory that a command may touch. In a graph, only commands whose accesses conflict keep their
/// order.
struct Access {
  bool conflictsWith(const Access &other) const {
    return (writes || other.writes) &&
           std::max(start, other.start) < std::min(start + bytes, other.start + other.bytes);
  }
  /// All that follows the first `skipped` bytes.
  Access past(uint64_t skipped) const { return {start + skipped, bytes - skipped, writes}; }

  Address start = 0;
  uint64_t bytes = 0;
  bool writes = false;
};

// An undefined tensor gives a null address.
inline Access reading(const Tensor &tensor) {
  return tensor.data() ? Access{addressOf(tensor), tensor.byteSize()} : Access();
}
inline Access writing(const Tensor &tensor) {
  return {addressOf(tensor), reading(tensor).bytes, true};
}

/// What a kernel is given, and what it does with the addresses among that.
struct Parameters {
  void add(uint64_t word) { words.push_back(word); }
  void add(const Access &access) {
    words.push_back(access.start);
    accesses.push_back(access);
  }
  /// The kernel only reads it.
  void add(const Tensor &tensor) { add(reading(tensor)); }
  /// One word for each dimension.
  void add(const Shape &shape) { words.insert(words.end(), shape.begin(), shape.end()); }

  absl::InlinedVector<uint64_t, 24> words;
  absl::InlinedVector<Access, 12> accesses;
};

template <typename... Arguments>
Parameters parametersOf(const Arguments &...arguments) {
  Parameters parameters;
  (parameters.add(arguments), ...);
  return parameters;
}

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_ACCESS_H
