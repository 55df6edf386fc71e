#ifndef DTF_DRIVER_RUN_SIGNALS_H
#define DTF_DRIVER_RUN_SIGNALS_H

#include <stop_token>
#include <thread>

namespace dtf {

/// Turns SIGINT and SIGTERM into a request to stop. Create it before any other thread.
class StopSignals {
public:
  StopSignals();
  ~StopSignals();

  /// From now on the process ends by itself after a request. Until then, and on a second signal, it
  /// exits at once.
  std::stop_source takeCharge();

private:
  void listen(const std::stop_token &quit);

  std::stop_source source;
  std::atomic<bool> isHeeded = false;
  std::jthread listener;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_SIGNALS_H
