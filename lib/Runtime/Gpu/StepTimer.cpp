#include "StepTimer.h"

namespace dtf::gpu {

static constexpr size_t kStepsKept = 256;

void StepTimer::endStep(Stream stream) {
  Owned<Event> end;
  if (stream) {
    // The oldest step that is reported needs an event before it.
    for (; ended.size() > 2 * kStepsKept; ended.pop_front())
      if (ended.front().first)
        end = std::move(ended.front().first);
    if (Result<Owned<Event>> made = end ? std::move(end) : makeEvent(/*isTimed=*/true);
        made.ok() && driver().eventRecord(made->get(), stream).ok())
      end = std::move(*made);
  }
  ended.emplace_back(std::move(end), std::exchange(open, {}));
}

std::vector<TimedStep> StepTimer::steps() const {
  std::vector<TimedStep> timed;
  std::optional<size_t> before;
  for (size_t last = 0; last < ended.size(); ++last) {
    Event end = ended[last].first.get();
    if (!end || !awaitEvent(end).ok())
      continue;
    float milliseconds = 0;
    if (before && driver().eventElapsedTime(&milliseconds, ended[*before].first.get(), end).ok())
      for (size_t i = *before + 1; i <= last; ++i)
        timed.emplace_back(ended[i].second).seconds =
            1e-3 * milliseconds / static_cast<double>(last - *before);
    before = last;
  }
  if (timed.size() > kStepsKept)
    timed.erase(timed.begin(), timed.end() - kStepsKept);
  return timed;
}

} // namespace dtf::gpu
