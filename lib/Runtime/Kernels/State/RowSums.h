#ifndef DTF_RUNTIME_KERNELS_STATE_ROWSUMS_H
#define DTF_RUNTIME_KERNELS_STATE_ROWSUMS_H

#include "dtf/Support/Tensor.h"

namespace dtf {

/// What a sparse accumulator holds: sums of rows, the index of each, and how many went into it.
struct RowSums {
  /// Walks both lists of indices once, and adds the rows where they meet, as TensorFlow does.
  Result<RowSums> with(const Tensor &moreIndices, const Tensor &moreRows) const;

  Tensor sums, indices, counts;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_STATE_ROWSUMS_H
