#ifndef DTF_RUNTIME_KERNELS_TRANSFORMER_ROUNDEDPRODUCT_H
#define DTF_RUNTIME_KERNELS_TRANSFORMER_ROUNDEDPRODUCT_H

#include "../Matmul/Products.h"

namespace dtf {

/// Whether `multiplyRounded` takes weights of 4 bits in such blocks.
bool canMultiplyRounded(InstructionSet set, int64_t blockBytes);

/// Fills the output of a `dtf.quantized_matmul` that has no zeros, from its rows rounded to bytes.
Status multiplyRounded(const Call &call, const Gemm &gemm, int64_t threads);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_TRANSFORMER_ROUNDEDPRODUCT_H
