// The Philox4x32-10 generator of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

#ifndef DTF_RUNTIME_KERNELS_RANDOM_PHILOX_H
#define DTF_RUNTIME_KERNELS_RANDOM_PHILOX_H

#include "dtf/Support/InstructionSet.h"

#include <cstdint>

namespace dtf {

/// A stream of blocks of four words, any of which can be computed directly.
struct Philox {
  /// Blocks are made this many at a time.
  static constexpr int64_t kBatch = 16;

  uint64_t key;
  /// The upper half of the counter, whose lower half is the block's number.
  uint64_t stream;

  /// Writes `count` blocks from block `first` on. `words` has room for whole batches.
  void generate(InstructionSet set, uint64_t first, int64_t count, uint32_t *words) const;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_RANDOM_PHILOX_H
