#ifndef DTF_RUNTIME_SUBNORMALS_H
#define DTF_RUNTIME_SUBNORMALS_H

#include <pmmintrin.h>

namespace dtf {

/// While it lives, this thread's arithmetic takes subnormal operands and results for 0, as
/// TensorFlow's kernels do. The thread may be the caller's own, so it gets its mode back.
class FlushSubnormals {
public:
  FlushSubnormals() : added(kModes & ~_mm_getcsr()) {
    if (added)
      _mm_setcsr(_mm_getcsr() | added);
  }
  FlushSubnormals(const FlushSubnormals &) = delete;
  ~FlushSubnormals() {
    if (added)
      _mm_setcsr(_mm_getcsr() & ~added);
  }

private:
  static constexpr unsigned kModes = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

  const unsigned added;
};

} // namespace dtf

#endif // DTF_RUNTIME_SUBNORMALS_H
