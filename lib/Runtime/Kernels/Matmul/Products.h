// What matmul and convolution share: threads and epilogues.

#ifndef DTF_RUNTIME_KERNELS_MATMUL_PRODUCTS_H
#define DTF_RUNTIME_KERNELS_MATMUL_PRODUCTS_H

#include "Gemm.h"

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// What so many multiplications and additions cost.
inline int64_t costOfProducts(double count) {
  return static_cast<int64_t>(std::min(count / 8, 1e15));
}

/// Computes `count` products of one shape, on as many threads as they can keep busy.
Status multiplyAll(const Call &call, const Gemm &gemm, int64_t count,
                   absl::FunctionRef<Product(int64_t)> productAt);

/// Runs `body` for each part until the step fails, and returns a failure of any.
Status forEachPart(const Call &call, int64_t parts, bool isThreaded,
                   absl::FunctionRef<Status(int64_t)> body);

/// Runs `body` for each part, whatever becomes of the step.
void forAllParts(const Call &call, int64_t parts, bool isThreaded,
                 absl::FunctionRef<void(int64_t)> body);

/// How many threads so much work can keep busy.
int64_t threadsFor(const Call &call, int64_t cost);

/// Adds the call's inputs after the first two, if it has any, as the bias, the scale and the
/// residual. The output must have been allocated.
Result<Epilogue> epilogueOf(const Call &call, Epilogue bounds);

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_MATMUL_PRODUCTS_H
