#ifndef DTF_COMPAT_STEPTRACE_H
#define DTF_COMPAT_STEPTRACE_H

#include "dtf/control.pb.h"
#include "dtf/tensorflow_master.pb.h"

#include <mutex>

namespace dtf {

/// Turns what the tasks tell of one step into TensorFlow's step statistics.
class StepTrace {
public:
  /// Any thread may call it.
  void add(const proto::Notes &notes);
  /// A kernel has the name of one of its nodes. The others, and those that were folded away, are
  /// listed with no duration at the start of the first kernel that depends on them.
  master::RunMetadata describe(const master::Graph &graph, const master::CallableOptions &step);

private:
  std::mutex mutex;
  std::vector<proto::Span> spans;
};

} // namespace dtf

#endif // DTF_COMPAT_STEPTRACE_H
