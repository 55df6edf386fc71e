// The building blocks of matmul and convolution, which are generated when dtf is built. Offsets and
// strides count elements.

#ifndef DTF_SUPPORT_TILES_H
#define DTF_SUPPORT_TILES_H

#include "dtf/Support/ElementType.h"
#include "dtf/Support/InstructionSet.h"

namespace dtf::tiles {

/// What the elements of A and B are. Beside plain ones, each may be 4 bytes of narrower numbers
/// that follow each other along the depth, whose dot product one instruction adds to a sum.
enum class Word : uint8_t {
  Plain,
  /// Two i16.
  Shorts,
  /// Four ui8 in A, and four i8 in B.
  Bytes,
  /// Two bf16.
  BFloats,
};

struct Form {
  bool operator==(const Form &) const = default;

  /// Of the sums.
  ElementType type;
  Word word = Word::Plain;
};
constexpr auto kForms = std::to_array<Form>({{ElementType::F32},
                                             {ElementType::F64},
                                             {ElementType::I32},
                                             {ElementType::I64},
                                             {ElementType::I32, Word::Shorts},
                                             {ElementType::I32, Word::Bytes},
                                             {ElementType::F32, Word::BFloats}});

/// The set whose tiles `set` uses. It has none for the word unless it can run that one.
constexpr InstructionSet ownerOf(InstructionSet set, Word word) {
  if (word == Word::Bytes)
    return canRun(set, InstructionSet::Avx512) ? InstructionSet::Avx512Vnni
                                               : InstructionSet::Avx2Vnni;
  return word == Word::BFloats ? InstructionSet::Avx512Bf16 : vectorSetOf(set);
}
constexpr bool multiplies(InstructionSet set, Word word) { return canRun(set, ownerOf(set, word)); }

constexpr int kMaxRows = 8;
constexpr int kMaxVectors = 4;
constexpr int64_t kStepsPerFetch = 4;

/// The width of the usual register tile, in vectors.
constexpr int panelVectors(InstructionSet set) { return infoOf(set).tileVectors; }

/// The tallest tile of that width whose sums and operands all fit in registers.
constexpr int maxRows(InstructionSet set, int vectors) {
  if (vectors != panelVectors(set))
    return vectors < panelVectors(set) ? kMaxRows : 2;
  return infoOf(set).tileRows;
}

/// A few rows of A times some panels of B. The depth runs through segments, which may lie anywhere
/// in A but follow each other in B: that is what lets a tile read an image's patches in place. Each
/// field is 8 bytes, and the generator relies on their order.
struct Work {
  /// Element `k` of segment `s` of row `i` is `a[aRows[i] + segments[s] + k * aStep]`.
  const void *a;
  const int64_t *aRows, *segments;
  int64_t numSegments, length, aStep;
  /// `kMaxRows` rows, like those of `aRows`, that a later tile will need in the cache. They
  /// are fetched during the first two panels.
  const int64_t *aAhead;
  /// Further cache lines to fetch, in bytes from `aheadBase`. One is taken every `kStepsPerFetch`
  /// steps, until the last.
  const void *aheadBase;
  const int64_t *linesAhead, *lastLineAhead;
  /// Whole vectors of B are read.
  const void *b;
  int64_t bStride, panelStride;
  /// Row `i` is stored at `c[cRows[i]]`, or added there. Only the last vector may be partial.
  void *c;
  const int64_t *cRows;
  int64_t columns, accumulates;
  /// For floats. Unless it is null, each of these has an element for each column. The bounds come
  /// with the bias.
  const void *scale, *bias;
  double low, high;
  /// Unless it is 0, what lies so many elements after each of C is added, after the bias.
  int64_t toResidual;
};

using Tile = void (*)(const Work *work);

/// Copies `depth` by `columns` elements into panels of `width` columns, which are `panelStride`
/// apart. Their rows are `pitch` apart, and padded to a whole vector. `stride` is the
/// source's stride that is not 1.
using Pack = void (*)(const void *source, void *panels, int64_t depth, int64_t columns,
                      int64_t stride, int64_t width, int64_t pitch, int64_t panelStride);

/// The symbol `dtf_matmul_kernels` holds one of these for each instruction set and form.
struct Kernels {
  /// For a source whose columns are adjacent.
  Pack pack;
  /// For a source that is contiguous along the depth. The width is a number of whole vectors.
  Pack packTransposed;
  /// By vectors - 1 and rows - 1; null beyond the limits above.
  std::array<std::array<Tile, kMaxRows>, kMaxVectors> tiles;
};

} // namespace dtf::tiles

#endif // DTF_SUPPORT_TILES_H
