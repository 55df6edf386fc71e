#include "Signals.h"

#include "Terminal.h"

#include <csignal>

namespace dtf {

static sigset_t stopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // `nohup` ignores it, but one that is blocked would be heard all the same.
  if (struct sigaction action{};
      sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
    sigaddset(&signals, SIGHUP);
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

std::optional<int> StopSignals::exitStatus() const {
  constexpr int bySignal = 128;
  return firstSignal != 0 ? std::optional(bySignal + firstSignal) : std::nullopt;
}

void StopSignals::listen(const std::stop_token &quit) {
  // A terminal and a parent may pass on one request twice.
  constexpr std::chrono::seconds echo{1};
  sigset_t signals = stopSignals();
  std::optional<Clock::time_point> first;
  for (int received = 0; sigwait(&signals, &received) == 0 && !quit.stop_requested();) {
    auto now = Clock::now();
    if (!std::exchange(first, first.value_or(now)))
      firstSignal = received;
    if (!isHeeded || (received == SIGINT && now - *first > echo)) {
      tell("stopped by a signal");
      std::_Exit(*exitStatus());
    }
    source.request_stop();
  }
}

} // namespace dtf
