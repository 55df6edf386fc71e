#ifndef DTF_RUNTIME_GPU_STEPTIMER_H
#define DTF_RUNTIME_GPU_STEPTIMER_H

#include "Api.h"

#include <deque>

namespace dtf::gpu {

struct TimedStep {
  /// By the GPU's clock, since the step before ended. Steps that share an event get their mean.
  double seconds = 0;
  /// Its batches that were worth a graph: those that were replayed as one, and the others.
  int64_t replayed = 0, issued = 0;
};

/// Keeps an event for the end of each of the latest steps. The GPU's context must be current.
class StepTimer {
public:
  void noteBatch(bool wasReplayed) { ++(wasReplayed ? open.replayed : open.issued); }
  /// Without a stream, or if the driver refuses the event, the step shares its time with the next.
  void endStep(Stream stream);
  /// Waits for them.
  std::vector<TimedStep> steps() const;

private:
  TimedStep open;
  std::deque<std::pair<Owned<Event>, TimedStep>> ended;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_STEPTIMER_H
