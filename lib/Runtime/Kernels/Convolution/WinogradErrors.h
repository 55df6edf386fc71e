// Where the rounding errors of Winograd's method would show: at results that the direct method
// gives as 0, or as tiny but exact.

#ifndef DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRADERRORS_H
#define DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRADERRORS_H

#include "dtf/Runtime/Kernel.h"
#include "dtf/Support/Window.h"

namespace dtf::winograd {

constexpr int kTaps = 9;

/// An output's rounding error is that of each pixel in its window times the largest tap, whichever
/// tap the pixel meets. That is no worse than the direct method's, unless that tap is next to none.
bool hidesErrors(InstructionSet set, const Tensor &filter, bool isBackward);

/// Computes some `elements` of the call's result, a filter's gradient, again by the direct method.
/// Returns false if computing all of them so would be about as fast.
bool sumDirectly(const Call &call, const Sweep &sweep, std::span<const int64_t> elements);

} // namespace dtf::winograd

#endif // DTF_RUNTIME_KERNELS_CONVOLUTION_WINOGRADERRORS_H
