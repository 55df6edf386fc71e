// What the tensor cores' kernels of attention share. Each warp keeps 16 rows of its own in
// registers: queries, or keys. The rows of the other kind pass through shared memory in tiles, and
// the scores are never stored.

#ifndef DTF_TARGET_GPU_ATTENTIONTILES_H
#define DTF_TARGET_GPU_ATTENTIONTILES_H

#include "AttentionOperands.h"
#include "TensorCores.h"

namespace dtf::gpu {

class AttentionTiles : public AttentionOperands {
public:
  /// Two tiles of the same rows: of the keys and values, or of the queries and the given gradient.
  struct Passing {
    TensorCores::Tile first, second;
    /// Their head, and the position of their first row.
    Scalar head, position;
    /// For queries, where their statistics begin.
    Scalar statistics;
  };
  using Visit = llvm::function_ref<Scalars(const Passing &, Scalars carried)>;

  /// Takes the kernel's parameters.
  AttentionTiles(KernelBuilder &b, const AttentionSettings &settings, bool ownsKeys);

  /// Gives each block its rows of one head, or for keys of one group.
  void forEachBlock(llvm::function_ref<void()> body);
  /// Visits all the rows that the warp's own ones meet, so many at a time.
  Scalars sweep(int64_t rowsAtOnce, Scalars carried, Visit visit);
  int64_t rowsPerTile() const { return tileRows; }

  /// The warp's own rows. Beyond the last it repeats that.
  Scalars load(Operand operand) const;
  void store(Operand operand, llvm::ArrayRef<Scalar> sums) const;
  /// Minus infinity where a query does not see a key. `weightOf` does the rest of the scaling.
  Scalars scores(llvm::ArrayRef<Scalar> own, const Passing &passing, int64_t count) const;
  /// Before it is divided by the sum of its query's weights.
  Scalar weightOf(Scalar score, Scalar largest) const;

  /// For one of the lane's two queries. Those beyond the last get `padding`.
  void storeStatistic(int64_t which, size_t half, Scalar value, double padding) const;
  /// One for each of `count` passing queries' scores.
  Scalars loadStatistic(int64_t which, const Passing &passing, int64_t count) const;

private:
  int64_t depthOf(Operand operand) const;
  Scalar ownPosition(size_t half) const { return firstOfWarp + cores.rowOf(half); }
  Scalar numOwn() const { return ownsKeys ? keys : queries; }
  Scalar numPassing() const { return ownsKeys ? queries : keys; }
  /// The passing rows that `count` own ones from `first` on meet: the first, and the end.
  std::pair<Scalar, Scalar> metBy(Scalar first, int64_t count) const;
  Passing inBuffer(Scalar buffer, Scalar head, Scalar position, int64_t skipped) const;
  void beginCopy(const Passing &to) const;
  Scalars loadBias(const Passing &passing, int64_t count) const;
  Scalars hide(Scalars scores, const Passing &passing, int64_t count) const;
  /// Only a positive scale can wait until the largest score has been subtracted.
  bool scalesLate() const { return !settings.bias && settings.scale > 0; }

  const bool ownsKeys;
  int64_t tileRows = 64;
  Array firstTiles, secondTiles, statistics;
  Scalar ownHead, firstOfBlock, firstOfWarp;

public:
  const TensorCores cores;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_ATTENTIONTILES_H
