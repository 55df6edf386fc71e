#include "Normals.h"

#include "../Simd.h"

#include <bit>
#include <numbers>

namespace dtf {

using std::numbers::pi;

/// The lowest power comes first.
template <typename V, typename... Higher>
DTF_INLINE static inline V polynomial(V x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0)
    return static_cast<float>(lowest);
  else
    return (polynomial(x, higher...) * x) + static_cast<float>(lowest);
}

/// Of a normal number.
template <typename V, typename Bits>
DTF_INLINE static inline V logarithm(V x) {
  // The mantissa is taken from sqrt(1/2) to sqrt(2).
  constexpr auto least = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  Bits exponent = (std::bit_cast<Bits>(x) - least) >> 23;
  V mantissa = std::bit_cast<V>(std::bit_cast<Bits>(x) - (exponent << 23));
  V ratio = (mantissa - 1) / (mantissa + 1);
  return (ratio * polynomial(ratio * ratio, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9)) +
         (__builtin_convertvector(exponent, V) * std::numbers::ln2_v<float>);
}

/// The sine and the cosine of `turns` whole turns, from 0 to 1.
template <typename V, typename Bits>
DTF_INLINE static inline std::pair<V, V> onCircle(V turns) {
  Bits quarters = __builtin_convertvector((turns * 4) + 0.5F, Bits);
  V rest = ((turns * 4) - __builtin_convertvector(quarters, V)) * static_cast<float>(pi / 2);
  V sine = rest * polynomial(rest * rest, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
  V cosine = polynomial(rest * rest, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320);
  auto sineAt = [&](Bits count) DTF_INLINE {
    V size = (count & 1) != 0 ? cosine : sine;
    return (count & 2) != 0 ? -size : size;
  };
  return {sineAt(quarters), sineAt(quarters + 1)};
}

void toNormals(InstructionSet set, const uint32_t *words, size_t count, float *normals) {
  simd::run(set, [&]<int bytes>() DTF_INLINE {
    constexpr size_t lanes = bytes / sizeof(float);
    using V = simd::Vector<float, lanes>;
    using Bits = simd::Vector<int32_t, lanes>;
    for (size_t done = 0; done < count; done += 2 * lanes) {
      auto bits = simd::load<simd::Vector<int32_t, 2 * lanes>>(words + done);
      auto pairs =
          std::bit_cast<simd::Vector<float, 2 * lanes>>((bits & 0x7FFFFF) | 0x3F800000) - 1;
      V height = pairs.even < 1e-7F ? V(1e-7F) : pairs.even;
      V radius = __builtin_elementwise_sqrt(-2 * logarithm<V, Bits>(height));
      auto [sine, cosine] = onCircle<V, Bits>(pairs.odd);
      pairs.even = radius * sine;
      pairs.odd = radius * cosine;
      simd::store(normals + done, pairs);
    }
  });
}

} // namespace dtf
