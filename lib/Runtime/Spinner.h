#ifndef DTF_RUNTIME_SPINNER_H
#define DTF_RUNTIME_SPINNER_H

#include "Lookahead.h"

#include "dtf/Support/Clock.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace dtf {

/// Watches briefly for what one thread is about to sleep on, since sleeping and waking take tens of
/// microseconds.
class Spinner {
public:
  /// Returns whether `hasCome` became true.
  template <typename Condition>
  bool await(Condition hasCome) {
    if (pauseLeft > 0) {
      --pauseLeft;
      return false;
    }
    pause = pause * 15 / 16;
    for (Clock::time_point now = Clock::now(), end = now + kSpinTime; now < end;) {
      if (hasCome())
        return true;
      Lookahead::ofThisThread().fetchSome();
      // The thread that is being waited for may share this core.
      std::this_thread::yield();
      Clock::time_point before = std::exchange(now, Clock::now());
      // If a long kernel has the core, one that yields waits out its time slice, whereas a sleeper
      // is woken ahead of it.
      if (now - before > kLongYield)
        pauseLeft = pause = std::min((2 * pause) + 4, kLongestPause);
    }
    return false;
  }

private:
  /// Longer than a small step takes to come round, or than the small ops between two products of a
  /// decoder's token. With 100, such a token slept in each layer, and was a twentieth slower.
  static constexpr std::chrono::microseconds kSpinTime{400}, kLongYield{500};
  static constexpr int kLongestPause = 1024;

  /// In waits that are not to spin.
  int pause = 0, pauseLeft = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_SPINNER_H
