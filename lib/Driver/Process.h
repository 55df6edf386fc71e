#ifndef DTF_DRIVER_PROCESS_H
#define DTF_DRIVER_PROCESS_H

#include "dtf/Support/Status.h"

#include <sys/types.h>

#include <utility>
#include <vector>

namespace dtf {

/// A child process, which never outlives this one. Start it from the main thread.
class Process {
public:
  /// Looks for the first argument on the PATH.
  static Result<Process> start(const std::vector<std::string> &arguments);

  Process(Process &&other) noexcept : id(std::exchange(other.id, 0)) {}
  /// Kills it if it still runs.
  ~Process();

  /// Waits for its end, and says whether it succeeded.
  bool wait();

private:
  explicit Process(pid_t id) : id(id) {}

  pid_t id;
};

} // namespace dtf

#endif // DTF_DRIVER_PROCESS_H
