// Loops that are written once over vectors, and compiled for each instruction set.

#ifndef DTF_RUNTIME_KERNELS_SIMD_H
#define DTF_RUNTIME_KERNELS_SIMD_H

#include "dtf/Support/InstructionSet.h"

#include <cstring>
#include <type_traits>

/// All that a vector loop calls must have this, so that it is compiled for the caller's CPU.
#define DTF_INLINE __attribute__((always_inline))

namespace dtf::simd {

template <typename T, int lanes>
using Vector = T __attribute__((ext_vector_type(lanes)));

template <typename V, typename T>
DTF_INLINE inline V load(const T *from) {
  V vector;
  std::memcpy(&vector, from, sizeof(V));
  return vector;
}

template <typename V, typename T>
DTF_INLINE inline void store(T *to, V vector) {
  std::memcpy(to, &vector, sizeof(V));
}

/// 0, 1, 2 and so on.
template <typename V>
DTF_INLINE inline V iota() {
  V numbers;
#pragma unroll
  for (size_t lane = 0; lane < sizeof(V) / sizeof(numbers[0]); ++lane)
    numbers[lane] = lane;
  return numbers;
}

template <typename V>
DTF_INLINE inline auto sumOfLanes(V vector) {
  if constexpr (sizeof(V) == 2 * sizeof(vector[0]))
    return vector[0] + vector[1];
  else
    return sumOfLanes(vector.lo + vector.hi);
}

/// Calls `body.operator()<Vector>(first)` for vectors that cover [begin, end) exactly: the widest
/// first, and narrower ones for what is left.
template <typename T, int bytes, typename Body>
DTF_INLINE inline void forEachVector(int64_t begin, int64_t end, const Body &body) {
  constexpr int lanes = bytes / sizeof(T);
  for (; begin + lanes <= end; begin += lanes)
    body.template operator()<Vector<T, lanes>>(begin);
  if constexpr (lanes > 1)
    forEachVector<T, (bytes > 16 ? bytes / 2 : sizeof(T))>(begin, end, body);
}

#define DTF_INSTRUCTION_SET(Name, name, Base, features, bytes, ...)                                \
  template <typename Body>                                                                         \
  [[gnu::target(features), clang::min_vector_width((bytes) * 8)]] void run##Name(                  \
      const Body &body) {                                                                          \
    body.template operator()<(bytes)>();                                                           \
  }
#include "dtf/Support/InstructionSets.def"

/// Calls `body.operator()<bytes>()`, compiled for `set` and with the size of its vectors.
template <typename Body>
void run(InstructionSet set, const Body &body) {
#define DTF_INSTRUCTION_SET(Name, ...)                                                             \
  if constexpr (vectorSetOf(InstructionSet::Name) == InstructionSet::Name)                         \
    if (vectorSetOf(set) == InstructionSet::Name)                                                  \
      return run##Name(body);
#include "dtf/Support/InstructionSets.def"
}

} // namespace dtf::simd

#endif // DTF_RUNTIME_KERNELS_SIMD_H
