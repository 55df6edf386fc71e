#ifndef DTF_RUNTIME_TRACER_H
#define DTF_RUNTIME_TRACER_H

#include "dtf/Runtime/Kernel.h"
#include "dtf/control.pb.h"

#include <thread>

namespace dtf {

/// Notes when each call of one step begins and ends.
class Tracer {
public:
  void begin(const Call &call);
  /// Call it before the call's inputs are released.
  void end(const Call &call);
  /// When the step has ended.
  void moveTo(proto::Notes &notes);

private:
  std::mutex mutex;
  std::map<std::pair<const Frame *, const Instruction *>, proto::Span> open;
  proto::Notes done;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRACER_H
