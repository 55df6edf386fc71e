// Attention without the tensor cores. A *team* is a few lanes of a warp, among which the depth of a
// query is divided. Keys and values go straight from the cache to its registers.

#ifndef DTF_TARGET_GPU_ATTENTIONTEAMS_H
#define DTF_TARGET_GPU_ATTENTIONTEAMS_H

#include "AttentionOperands.h"

namespace dtf::gpu {

class AttentionTeams : AttentionOperands {
public:
  /// Takes the kernel's parameters.
  AttentionTeams(KernelBuilder &b, const AttentionSettings &settings, bool hasFewQueries);

  /// For `attendMany`.
  static int64_t queriesPerBlock(const AttentionSettings &settings);

  /// Each team has queries of its own, and meets all keys.
  void attendMany();
  /// All teams of a column of blocks have the same query, and share out the keys.
  void attendFew();
  /// Finishes what several such blocks have left.
  void joinShares();

private:
  /// Of one query and the keys so far. The total and the sums are relative to the largest score.
  struct Softmax {
    Scalar largest, total;
    Scalars sums;
  };

  /// The member's vectors of a row.
  Scalars load(Operand operand, Scalar ofHead, Scalar position) const;
  void store(const Array &row, Scalar start, llvm::ArrayRef<Scalar> values) const;
  void storeResult(Scalar query, Softmax softmax) const;
  Scalar divided(Scalar sum, Scalar total) const;
  /// Goes from `begin` to `end` by `step`, and takes each turn's keys from `offset` on, `spacing`
  /// apart. All lanes of a warp must have the same bounds.
  llvm::SmallVector<Softmax> sweep(llvm::ArrayRef<Scalar> own, Scalar begin, Scalar end,
                                   Scalar step, Scalar offset, int64_t spacing) const;
  Scalars scoresOf(Scalar query, llvm::ArrayRef<Scalar> factors, llvm::ArrayRef<Scalar> positions,
                   llvm::ArrayRef<Scalars> rows) const;
  void add(Softmax &softmax, llvm::ArrayRef<Scalar> scores, llvm::ArrayRef<Scalars> values) const;
  /// Sets the batch and the head, and returns the block's number among those of that head.
  Scalar locate(Scalar block, Scalar blocksPerHead);

  const int64_t members;
  Scalar shares, team, member, head, zero;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_ATTENTIONTEAMS_H
