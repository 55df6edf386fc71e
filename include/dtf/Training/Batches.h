#ifndef DTF_TRAINING_BATCHES_H
#define DTF_TRAINING_BATCHES_H

#include "dtf/Support/Status.h"

#include <vector>

namespace dtf {

/// Which rows of a data set go into each step. The rows form an endless sequence, epoch after
/// epoch, and each step deals the next rows out to the workers in turn. So the batches of all
/// workers together are those of one worker with a larger batch, and a position is just a step's
/// number.
struct BatchOrder {
  std::vector<int64_t> rowsOf(uint64_t step) const;

  int64_t numRows = 1;
  int64_t batchSize = 1;
  int64_t worker = 0;
  int64_t numWorkers = 1;
  /// Each epoch has an order of its own, which takes no memory. Without a seed, the rows are in
  /// order.
  std::optional<uint64_t> seed;
};

} // namespace dtf

#endif // DTF_TRAINING_BATCHES_H
