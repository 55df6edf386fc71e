#ifndef DTF_RUNTIME_KERNELS_RANDOM_SERIALDRAWS_H
#define DTF_RUNTIME_KERNELS_RANDOM_SERIALDRAWS_H

#include "Philox.h"

#include <array>
#include <bit>
#include <limits>

namespace dtf {

/// Numbers one at a time, each from the words of a stream that TensorFlow would take for it.
class SerialDraws {
public:
  SerialDraws(Philox philox, InstructionSet set, uint64_t firstBlock)
      : philox(philox), set(set), nextBlock(firstBlock) {}

  template <typename Word = uint32_t>
  Word bits() {
    if constexpr (sizeof(Word) == 8) {
      uint64_t low = bits();
      return low | (uint64_t{bits()} << 32);
    }
    if (used == words.size()) {
      philox.generate(set, nextBlock, Philox::kBatch, words.data());
      nextBlock += Philox::kBatch;
      used = 0;
    }
    return words[used++];
  }

  /// In [0, limit), without bias: the lowest words are rejected, so that whole periods remain.
  template <typename Word>
  Word below(Word limit) {
    Word rejected = std::has_single_bit(limit) ? 0 : (std::numeric_limits<Word>::max() % limit) + 1;
    Word word = bits<Word>();
    while (word < rejected)
      word = bits<Word>();
    return word % limit;
  }

  /// These two are in [0, 1).
  float unitFloat() { return static_cast<float>(bits() & 0x7FFFFF) * 0x1p-23F; }
  double unitDouble() {
    uint64_t high = bits() & 0xFFFFF;
    return static_cast<double>((high << 32) | bits()) * 0x1p-52;
  }

private:
  Philox philox;
  InstructionSet set;
  uint64_t nextBlock;
  std::array<uint32_t, Philox::kBatch * 4> words{};
  size_t used = words.size();
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_RANDOM_SERIALDRAWS_H
