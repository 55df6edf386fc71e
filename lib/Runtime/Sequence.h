#ifndef DTF_RUNTIME_SEQUENCE_H
#define DTF_RUNTIME_SEQUENCE_H

#include "dtf/Runtime/Resources.h"

namespace dtf {

struct SequenceStep {
  uint64_t id = 0;
  /// How many steps have succeeded before it.
  uint64_t position = 0;
  /// The most that it may carry. Zero is no bound.
  uint64_t maxBytes = 0;
};

/// What one sequence carries from step to step on this task. A step's values take the place of the
/// earlier ones only when the next step begins, so one that fails anywhere loses nothing.
class Sequence {
public:
  /// From here on, only this step is heard. One that was cancelled may still be running.
  void begin(const SequenceStep &step);

  /// What the step before has carried. In the first step, it is of type `None`.
  Result<Tensor> carried(uint64_t step, const std::string &key);
  Status carry(uint64_t step, const std::string &key, Tensor value);

  Resource::Report report();

private:
  using Tensors = std::map<std::string, Tensor>;

  std::mutex mutex;
  SequenceStep latest;
  uint64_t bytesLeft = 0;
  /// For the latest step, and from it.
  Tensors given, left;
};

} // namespace dtf

#endif // DTF_RUNTIME_SEQUENCE_H
