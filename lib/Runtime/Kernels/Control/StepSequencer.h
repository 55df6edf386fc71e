#ifndef DTF_RUNTIME_KERNELS_CONTROL_STEPSEQUENCER_H
#define DTF_RUNTIME_KERNELS_CONTROL_STEPSEQUENCER_H

#include "dtf/Runtime/Step.h"

namespace dtf {

/// Orders overlapping steps within one task. It holds the turns that one step has passed on, and
/// the next step's calls that wait for a turn which has not been passed on yet.
class StepSequencer : public Waitable {
public:
  /// Finishes `call`, now or once the turn is passed on.
  void take(int64_t turn, const Call &call);
  void pass(int64_t turn);

  void wake() override;
  void listWaitsOf(const Step &step, Waits &waits) override;

private:
  std::mutex mutex;
  std::set<int64_t> passed;
  std::multimap<int64_t, Call> waiters;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_CONTROL_STEPSEQUENCER_H
