#include "Signals.h"

#include "Terminal.h"

#include <csignal>

namespace dtf {

static sigset_t stopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

StopSignals::StopSignals() {
  // Threads inherit the mask, so only the listener hears the signals.
  sigset_t signals = stopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener = std::jthread([this](const std::stop_token &quit) { listen(quit); });
}

StopSignals::~StopSignals() {
  listener.request_stop();
  pthread_kill(listener.native_handle(), SIGINT);
}

std::stop_source StopSignals::takeCharge() {
  isHeeded = true;
  return source;
}

void StopSignals::listen(const std::stop_token &quit) {
  // A terminal and a parent may pass on one request twice.
  constexpr std::chrono::seconds echo{1};
  sigset_t signals = stopSignals();
  std::optional<Clock::time_point> first;
  for (int received = 0; sigwait(&signals, &received) == 0 && !quit.stop_requested();) {
    auto now = Clock::now();
    first = first.value_or(now);
    if (!isHeeded || now - *first > echo) {
      tell("error: stopped by a signal");
      std::_Exit(1);
    }
    source.request_stop();
  }
}

} // namespace dtf
