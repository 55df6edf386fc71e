#ifndef DTF_RUNTIME_KERNELS_MATMUL_GEMM_H
#define DTF_RUNTIME_KERNELS_MATMUL_GEMM_H

#include "../Simd.h"

#include "dtf/Support/Buffer.h"
#include "dtf/Support/Packing.h"
#include "dtf/Support/Status.h"
#include "dtf/Support/Tiles.h"

#include <cmath>
#include <span>

namespace dtf {

/// Offsets in memory, as three nested loops make them. The last loop is the innermost.
struct AccessPattern {
  static AccessPattern line(int64_t size, int64_t stride) { return {{1, 1, size}, {0, 0, stride}}; }

  int64_t count() const { return sizes[0] * sizes[1] * sizes[2]; }
  bool isLine() const { return count() == sizes[2]; }
  bool isRun() const { return isLine() && strides[2] == 1; }
  DTF_INLINE int64_t at(int64_t index) const {
    if (index < sizes[2]) [[likely]]
      return index * strides[2];
    int64_t outer = index / sizes[2];
    return (outer / sizes[1] * strides[0]) + (outer % sizes[1] * strides[1]) +
           (index % sizes[2] * strides[2]);
  }
  /// The offsets from number `first` on.
  void list(int64_t first, std::span<int64_t> offsets) const;

  std::array<int64_t, 3> sizes, strides;
};

/// What becomes of a product before it is stored: `clamp(product * scale + bias + residual, low,
/// high)`.
struct Epilogue {
  /// To an element of type T, or a vector of them that starts at `column` and is for `target`.
  template <typename T, typename V>
  DTF_INLINE V apply(V sum, int64_t column, const T *target) const {
    if (!bias)
      return sum;
    if (scale)
      sum *= simd::load<V>(reinterpret_cast<const T *>(scale) + column);
    sum += simd::load<V>(reinterpret_cast<const T *>(bias) + column);
    if (toResidual != 0)
      sum += simd::load<V>(target + toResidual);
    sum = sum < static_cast<T>(low) ? V(static_cast<T>(low)) : sum;
    return sum > static_cast<T>(high) ? V(static_cast<T>(high)) : sum;
  }
  /// An element for each column. There may be no scale; without a bias, nothing is done.
  const std::byte *scale = nullptr, *bias = nullptr;
  double low = -HUGE_VAL, high = HUGE_VAL;
  /// The elements from C to the residual, which is laid out alike; or 0.
  int64_t toResidual = 0;
};

/// C = A times B, where rows and depth may each be several dimensions of a tensor. A convolution
/// and its gradients are such products, with no copy of the patches.
struct Product {
  /// Joins the loops over the depth that are one run in both A and B.
  void mergeDepth();

  const std::byte *a;
  AccessPattern aRows, aDepth;
  /// The depth has the same sizes as A's. Its last stride, or else the columns', is 1.
  const std::byte *b;
  AccessPattern bDepth;
  int64_t columns, bColumnStride;
  /// Its columns are adjacent.
  std::byte *c;
  AccessPattern cRows;
  Epilogue epilogue;
  /// All of B, in panels; or null. If it is set, `b` is not read.
  const std::byte *packedB = nullptr;
  /// The product is added to what C holds.
  bool accumulates = false;
};

struct Range {
  int64_t size() const { return end - begin; }

  int64_t begin, end;
};

inline int64_t divideUp(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// Multiplies on one thread, in blocks that fit the caches, with the generated register tiles.
class Gemm {
public:
  /// The type and the word are one of `tiles::kForms`. Unless the word is plain, B must be packed.
  Gemm(ElementType type, InstructionSet set, tiles::Word word = tiles::Word::Plain);

  /// The columns of the usual tile.
  int64_t panelWidth() const { return lanes * tiles::panelVectors(set); }
  /// The rows of the tile that so many columns get.
  int64_t tileHeight(int64_t columns) const {
    return tiles::maxRows(set, static_cast<int>(divideUp(std::min(columns, panelWidth()), lanes)));
  }
  /// The most columns that `multiply` should get at once.
  int64_t maxColumns(const Product &product) const;
  /// Whether the tiles read B where it is, or from a copy that `multiply` has to make.
  bool packsB(const Product &product, int64_t rows) const;

  /// Whether a block has so few columns that `multiply` computes its transpose.
  bool isNarrow(const Product &product, Range rows, Range columns, Range depth) const;

  /// Writes all of B as the tiles read it.
  void pack(const Product &product, std::byte *packed) const;
  size_t packedBytes(const Product &product) const;
  /// Where `packedB` has an element. The column is the first of a panel.
  const std::byte *packedAt(const Product &product, int64_t k, int64_t column) const;
  /// Packs `length` rows of B from depth `k` on, which lie in one segment.
  void packRows(const Product &product, int64_t k, int64_t length, Range columns, std::byte *panels,
                int64_t width, int64_t panelStride) const;
  /// Sets a block of C, which starts at a whole panel, to its sum over a part of the depth.
  Status multiply(const Product &product, Range rows, Range columns, Range depth) const;

  const ElementType type;
  const int64_t elementBytes;
  const InstructionSet set;
  const tiles::Word word;

private:
  class Block;

  Status multiplyNarrow(const Product &product, Range rows, Range columns, Range depth) const;

  bool isSingleRow(const Product &product, Range columns) const;
  /// For whole panels.
  void multiplySingleRow(const Product &product, Range columns, Range depth) const;

  bool isThin(const Product &product, Range rows, Range columns, Range depth) const;
  void multiplyThin(const Product &product, Range rows, Range columns, Range depth) const;

  /// For floats whose depth is one contiguous run in both A and B.
  void multiplyByDots(const Product &product, Range rows, Range columns, Range depth) const;

  const tiles::Kernels &kernels;
  const int64_t lanes;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_GEMM_H
