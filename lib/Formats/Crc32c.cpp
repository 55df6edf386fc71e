#include "Crc32c.h"

#include <nmmintrin.h>

#include <cstring>

namespace dtf {

[[gnu::target("sse4.2")]] static uint32_t addInHardware(uint32_t state, std::string_view bytes) {
  uint64_t wide = state;
  for (uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    wide = _mm_crc32_u64(wide, word);
  }
  state = static_cast<uint32_t>(wide);
  for (unsigned char byte : bytes)
    state = _mm_crc32_u8(state, byte);
  return state;
}

uint32_t crc32c(std::string_view bytes, uint32_t before) {
  constexpr uint32_t reversedPolynomial = 0x82f63b78;
  uint32_t state = ~before;
  if (__builtin_cpu_supports("sse4.2"))
    return ~addInHardware(state, bytes);
  for (unsigned char byte : bytes) {
    state ^= byte;
    for (int bit = 0; bit < 8; ++bit)
      state = (state >> 1) ^ (state & 1 ? reversedPolynomial : 0);
  }
  return ~state;
}

} // namespace dtf
