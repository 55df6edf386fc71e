// Products of 16-bit floats on the tensor cores of any GPU since sm_80.

#ifndef DTF_TARGET_GPU_TENSORCORES_H
#define DTF_TARGET_GPU_TENSORCORES_H

#include "KernelBuilder.h"

namespace dtf::gpu {

/// A warp holds matrices of 16 rows. Lane `l` has the rows `l / 4` and `l / 4 + 8`, and of every 8
/// columns the two from `2 * (l % 4)` on. Its values go by those 8 columns, and then by the row.
///
/// *Sums* are such a matrix in f32. A *factor* has 16 bits, and so one word for each two columns.
class TensorCores {
public:
  static constexpr int64_t kRows = 16;

  /// Rows in shared memory. Their pitch is an odd number of vectors, which spreads them over banks.
  struct Tile {
    static int64_t pitchFor(int64_t columns) { return padded(columns) + 8; }

    Array memory;
    Scalar start;
    int64_t columns;
  };

  TensorCores(KernelBuilder &b, mlir::Type element)
      : b(b), element(element), lane(b.thread() % kThreadsPerWarp) {}

  /// A factor's columns are padded with zeros to this.
  static int64_t padded(int64_t columns) { return (columns + 15) / 16 * 16; }
  /// Which of the lane's two rows has sum number `i`.
  static size_t halfOf(size_t i) { return i / 2 % 2; }
  Scalar rowOf(size_t half) const { return (lane / 4) + static_cast<int64_t>(8 * half); }
  Scalar columnOf(size_t i) const {
    return (lane % 4 * 2) + static_cast<int64_t>((i / 4 * 8) + (i % 2));
  }

  Scalars zeros(int64_t columns) const {
    return Scalars(columns / 2, b.constant(b.getF32Type(), 0));
  }
  Scalars round(llvm::ArrayRef<Scalar> sums) const;
  /// `rows` are where the lane's two begin.
  Scalars loadFactor(const std::array<Array, 2> &rows, int64_t columns) const;
  /// Rounds the sums of one of the lane's rows.
  void storeRow(const Array &row, llvm::ArrayRef<Scalar> sums, size_t half, int64_t columns) const;

  /// `factor` times the transpose of a tile's first `rows`.
  Scalars timesTransposed(llvm::ArrayRef<Scalar> factor, const Tile &tile, int64_t rows) const;
  /// Adds `factor` times as many rows of the tile as it has columns.
  void addProduct(Scalars &sums, llvm::ArrayRef<Scalar> factor, const Tile &tile) const;

  /// Starts to copy a vector to shared memory, or zeros unless it `isThere`.
  void copyAsync(const Array &to, Scalar at, const Array &from, Scalar index, Scalar isThere) const;
  /// Waits for all copies of the block.
  void awaitCopies() const;

private:
  /// Four matrices of 8 by 8, of which each lane names one row.
  Scalars loadMatrices(const Tile &tile, Scalar row, Scalar column, bool transposes) const;
  /// Adds the product of 16 columns of a factor with 16 by 16 elements, to 16 columns of sums.
  void multiply(llvm::MutableArrayRef<Scalar> sums, llvm::ArrayRef<Scalar> factor,
                llvm::ArrayRef<Scalar> matrices) const;

  KernelBuilder &b;
  mlir::Type element;
  Scalar lane;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_TENSORCORES_H
