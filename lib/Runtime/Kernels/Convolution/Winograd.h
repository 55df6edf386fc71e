// Convolutions with 3 by 3 filters by Winograd's F(2x2, 3x3), after Lavin and Gray, "Fast
// algorithms for convolutional neural networks". A tile of 2 by 2 outputs takes 16 multiplications,
// not 36.

#ifndef DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRAD_H
#define DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRAD_H

#include "../Matmul/PackedWeights.h"

#include "dtf/Support/Window.h"

namespace dtf::winograd {

// Each takes the operands of its instruction, whose output is allocated and not empty. It returns
// false if the direct method is due: because that is faster, or because the difference would show.
// The transforms add terms that cancel later. So they can make a NaN where the direct sum is
// infinite, and noise of either sign where it is 0 or tiny.

Result<bool> convolve(const Call &call, const Gemm &gemm, const Sweep &sweep,
                      const SteadyWeights &weights, const Epilogue &epilogue);
Result<bool> imageGradient(const Call &call, const Gemm &gemm, const Sweep &sweep);
Result<bool> filterGradient(const Call &call, const Gemm &gemm, const Sweep &sweep);

} // namespace dtf::winograd

#endif // DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRAD_H
