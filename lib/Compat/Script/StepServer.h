#ifndef DTF_COMPAT_SCRIPT_STEPSERVER_H
#define DTF_COMPAT_SCRIPT_STEPSERVER_H

#include "Messages.h"

#include "dtf/Support/OnDemandThreads.h"

#include <set>

namespace dtf::script {

/// Runs the steps that the script sends over its lines, each on the thread that has read it. For a
/// small step, a call of gRPC's costs more than the step itself.
class StepServer {
public:
  /// It blocks. The request's number is a session's alias, its text a serialised `CallableOptions`,
  /// and its tensors the feeds. Nothing means that there is no such session.
  using Handler = std::function<std::optional<Result<Values>>(Message request)>;

  StepServer(int channel, Handler handler);
  /// Ends the channel, and waits for the steps.
  ~StepServer();

private:
  void acceptLines();
  void serve(int line);
  Message answer(std::string_view request);

  const int channel;
  const Handler handler;
  std::mutex mutex;
  std::set<int> lines;
  bool isStopping = false;
  OnDemandThreads threads;
};

} // namespace dtf::script

#endif // DTF_COMPAT_SCRIPT_STEPSERVER_H
