// Products that are never stored: each small block goes to a consumer while it is in the cache.

#ifndef DTF_RUNTIME_KERNELS_MATMUL_BLOCKS_H
#define DTF_RUNTIME_KERNELS_MATMUL_BLOCKS_H

#include "Products.h"

#include "dtf/Support/KernelAbi.h"

namespace dtf {

/// Several threads call it at once, for different blocks.
struct BlockConsumer {
  /// Says that a part of a row will come soon.
  absl::FunctionRef<void(int64_t row, Range columns)> expect;
  /// The block's rows are `kBlockPitch` apart.
  absl::FunctionRef<void(Range rows, Range columns, float *block)> take;
};

/// For a product in f32 whose A is transposed. The consumer gets all of the blocks or, if memory
/// runs out, none. A failure of the step does not stop it.
Status multiplyInBlocks(const Call &call, const Gemm &gemm, const Product &product,
                        const BlockConsumer &consumer);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_BLOCKS_H
