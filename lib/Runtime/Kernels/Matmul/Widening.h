// From narrow numbers to the 4-byte words that the tiles multiply.

#ifndef DTF_RUNTIME_KERNELS_MATMUL_WIDENING_H
#define DTF_RUNTIME_KERNELS_MATMUL_WIDENING_H

#include "Gemm.h"

namespace dtf {

constexpr int64_t kWordBytes = 4;

/// An element of type `From` becomes a `To`, of which a word has one or more.
template <typename From, typename To>
struct Widening {
  static constexpr int64_t kPerWord = kWordBytes / sizeof(To);

  template <int lanes>
  DTF_INLINE static simd::Vector<To, lanes> read(const std::byte *elements, int64_t index) {
    auto wider = __builtin_convertvector(
        simd::load<simd::Vector<From, lanes>>(elements + (index * sizeof(From))),
        simd::Vector<To, lanes>);
    // The bits of a bf16 are the upper half of an f32's.
    if constexpr (std::is_same_v<To, uint32_t>)
      return wider << 16U;
    else
      return wider;
  }

  /// For a matrix whose depth is contiguous.
  static void convert(InstructionSet set, const std::byte *source, Range rows, int64_t depth,
                      std::byte *words) {
    int64_t pitch = divideUp(depth, kPerWord) * kPerWord;
    simd::run(set, [&]<int bytes>() DTF_INLINE {
      int64_t row = rows.begin;
      // A colour image's pixel is one word, with a part of the next one masked off.
      if constexpr (kKeepsBits && sizeof(From) == 1)
        for (; depth == 3 && row + 1 < rows.end; ++row)
          simd::store(words + ((row - rows.begin) * kWordBytes),
                      simd::load<uint32_t>(source + (row * 3)) & 0xffffffU);
      for (; row < rows.end; ++row) {
        To *to = reinterpret_cast<To *>(words) + ((row - rows.begin) * pitch);
        simd::forEachVector<To, bytes>(0, depth, [&]<typename V>(int64_t k) DTF_INLINE {
          simd::store(to + k, read<sizeof(V) / sizeof(To)>(source, (row * depth) + k));
        });
        std::fill(to + depth, to + pitch, To());
      }
    });
  }

  /// For one whose rows of `stride` elements follow each other along the depth.
  static void interleave(InstructionSet set, const std::byte *source, int64_t depth, int64_t stride,
                         Range columns, std::byte *words, int64_t pitch) {
    simd::run(set, [&]<int bytes>() DTF_INLINE {
      for (int64_t k = 0; k < depth; k += kPerWord) {
        uint32_t *to = reinterpret_cast<uint32_t *>(words) + (k / kPerWord * pitch);
        simd::forEachVector<uint32_t, bytes>(
            0, columns.size(), [&]<typename V>(int64_t i) DTF_INLINE {
              constexpr int lanes = sizeof(V) / sizeof(uint32_t);
              constexpr uint32_t bits = 8 * sizeof(To);
              V word = 0;
              for (uint32_t part = 0; part < std::min(kPerWord, depth - k); ++part) {
                auto own = read<lanes>(source, ((k + part) * stride) + columns.begin + i);
                if constexpr (kPerWord == 1)
                  word = __builtin_bit_cast(V, own);
                else
                  word |= (__builtin_convertvector(own, V) & ((1U << bits) - 1)) << (part * bits);
              }
              simd::store(to + i, word);
            });
        std::fill(to + columns.size(), to + pitch, 0);
      }
    });
  }

  using Wide = To;
  static constexpr bool kKeepsBits = std::is_same_v<From, To>;
};

/// Calls `make` with the word in which `set` best multiplies a ui8 by an i8, and their widenings.
auto withWideningOfBytes(InstructionSet set, const auto &make) {
  return tiles::multiplies(set, tiles::Word::Bytes)
             ? make(tiles::Word::Bytes, Widening<uint8_t, uint8_t>(), Widening<uint8_t, uint8_t>())
             : make(tiles::Word::Shorts, Widening<uint8_t, int16_t>(), Widening<int8_t, int16_t>());
}

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_WIDENING_H
