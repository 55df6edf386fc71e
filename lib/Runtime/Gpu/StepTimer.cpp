#include "StepTimer.h"

namespace dtf::gpu {

static constexpr size_t kStepsKept = 256;

void StepTimer::endStep(Stream stream) {
  Owned<Event> end;
  if (ended.size() > kStepsKept) {
    end = std::move(ended.front().first);
    ended.pop_front();
  } else if (Result<Owned<Event>> made = makeEvent(/*isTimed=*/true); made.ok()) {
    end = std::move(*made);
  }
  if (end && driver().eventRecord(end.get(), stream).ok())
    ended.emplace_back(std::move(end), std::exchange(open, {}));
}

std::vector<TimedStep> StepTimer::steps() const {
  std::vector<TimedStep> timed;
  if (ended.empty() || !awaitEvent(ended.back().first.get()).ok())
    return timed;
  for (size_t i = 1; i < ended.size(); ++i) {
    float milliseconds = 0;
    if (driver()
            .eventElapsedTime(&milliseconds, ended[i - 1].first.get(), ended[i].first.get())
            .ok())
      timed.emplace_back(ended[i].second).seconds = 1e-3 * milliseconds;
  }
  return timed;
}

} // namespace dtf::gpu
