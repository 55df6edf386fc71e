// Waits and timeouts are seconds in a double, on a clock that never jumps.

#ifndef DTF_SUPPORT_CLOCK_H
#define DTF_SUPPORT_CLOCK_H

#include <algorithm>
#include <chrono>

namespace dtf {

using Clock = std::chrono::steady_clock;

inline double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// `seconds` may be infinite. It is cut to some decades, since the clock cannot count much further.
inline Clock::duration durationOf(double seconds) {
  constexpr double longest = 1e9;
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(seconds < longest ? std::max(seconds, 0.0) : longest));
}

} // namespace dtf

#endif // DTF_SUPPORT_CLOCK_H
