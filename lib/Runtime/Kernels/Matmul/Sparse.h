// Products whose A is about half zeros or more, as it is after a ReLU. Each row adds up just the
// rows of B that its other elements pick.

#ifndef DTF_RUNTIME_KERNELS_MATMUL_SPARSE_H
#define DTF_RUNTIME_KERNELS_MATMUL_SPARSE_H

#include "Blocks.h"

namespace dtf {

/// Returns false if the dense method is due: because that is faster, or because B has an element
/// that is not finite, which even a zero makes a NaN of. A consumer has then been given nothing.
Result<bool> multiplySparse(const Call &call, const Gemm &gemm, const Product &product,
                            bool isThreaded, const BlockConsumer *consumer = nullptr);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_SPARSE_H
