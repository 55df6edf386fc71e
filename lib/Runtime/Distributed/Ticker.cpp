#include "Ticker.h"

namespace dtf {

static constexpr std::chrono::milliseconds kInterval{50};
static constexpr std::chrono::seconds kPatience{5};

Ticker::Ticker(std::function<bool()> tick, std::function<void()> rest)
    : thread([this, tick = std::move(tick), rest = std::move(rest)](const std::stop_token &stop) {
        for (int idleTicks = 0; !stop.stop_requested();) {
          bool wasPoked = isPoked.exchange(false);
          idleTicks = tick() || wasPoked ? 0 : idleTicks + 1;
          bool rests = idleTicks * kInterval >= kPatience;
          if (rests)
            rest();
          std::unique_lock lock(mutex);
          if (rests)
            changed.wait(lock, stop, [&] { return isPoked.load(); });
          else
            changed.wait_for(lock, stop, kInterval, [] { return false; });
        }
      }) {}

void Ticker::wake() {
  std::scoped_lock lock(mutex);
  isPoked = true;
  changed.notify_all();
}

} // namespace dtf
