#include "Philox.h"

#include <cstring>

namespace dtf {

using Lanes = uint64_t __attribute__((vector_size(64)));

/// Each 32-bit word has a 64-bit lane, the form in which x86 multiplies 32 by 32 bits into 64. The
/// upper halves hold junk, which the multiplication ignores.
[[gnu::always_inline]] static inline void generateBlocks(Philox philox, uint64_t first,
                                                         int64_t count, uint32_t *words) {
  constexpr uint64_t low = 0xFFFFFFFF;
  constexpr int lanes = 8;
  for (int64_t done = 0; done < count; done += Philox::kBatch) {
#pragma unroll
    for (int half = 0; half < Philox::kBatch; half += lanes) {
      Lanes a = Lanes{0, 1, 2, 3, 4, 5, 6, 7} + (first + done + half);
      Lanes b = a >> 32;
      Lanes c = Lanes{} + philox.stream;
      Lanes d = c >> 32;
      uint64_t key0 = philox.key;
      uint64_t key1 = philox.key >> 32;
#pragma unroll
      for (int round = 0; round < 10; ++round) {
        Lanes left = (a & low) * 0xD2511F53U;
        Lanes right = (c & low) * 0xCD9E8D57U;
        a = (right >> 32) ^ b ^ key0;
        b = right;
        c = (left >> 32) ^ d ^ key1;
        d = left;
        key0 += 0x9E3779B9;
        key1 += 0xBB67AE85;
      }
      Lanes front = (a & low) | (b << 32);
      Lanes back = (c & low) | (d << 32);
      Lanes blocks[] = {__builtin_shufflevector(front, back, 0, 8, 1, 9, 2, 10, 3, 11),
                        __builtin_shufflevector(front, back, 4, 12, 5, 13, 6, 14, 7, 15)};
      std::memcpy(words + ((done + half) * 4), blocks, sizeof(blocks));
    }
  }
}

/// Not through `simd::run`: with all of x86-64-v4, Clang picks the slower multiplication of 64
/// bits.
[[gnu::target("avx512f"), clang::min_vector_width(512)]] static void
generateAvx512(Philox philox, uint64_t first, int64_t count, uint32_t *words) {
  generateBlocks(philox, first, count, words);
}

[[gnu::target("avx2")]] static void generateAvx2(Philox philox, uint64_t first, int64_t count,
                                                 uint32_t *words) {
  generateBlocks(philox, first, count, words);
}

void Philox::generate(InstructionSet set, uint64_t first, int64_t count, uint32_t *words) const {
  if (canRun(set, InstructionSet::Avx512))
    generateAvx512(*this, first, count, words);
  else if (canRun(set, InstructionSet::Avx2))
    generateAvx2(*this, first, count, words);
  else
    generateBlocks(*this, first, count, words);
}

} // namespace dtf
