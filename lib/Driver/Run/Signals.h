#ifndef DTF_DRIVER_RUN_SIGNALS_H
#define DTF_DRIVER_RUN_SIGNALS_H

#include <optional>
#include <stop_token>
#include <thread>

namespace dtf {

/// Turns SIGINT, SIGTERM and SIGHUP into a request to stop. Create it before any other thread.
class StopSignals {
public:
  StopSignals();
  ~StopSignals();

  /// From now on the process ends by itself after a request. Until then it exits at once, and so it
  /// does on a second SIGINT. Only a person sends that; schedulers repeat the others while it
  /// saves.
  std::stop_source takeCharge();
  /// As shells report a death by the first signal, which schedulers take as a reason to start the
  /// process again. Nothing if none has come.
  std::optional<int> exitStatus() const;

private:
  void listen(const std::stop_token &quit);

  std::stop_source source;
  std::atomic<bool> isHeeded = false;
  std::atomic<int> firstSignal = 0;
  std::jthread listener;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_SIGNALS_H
