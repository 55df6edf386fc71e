#ifndef DTF_DRIVER_PROCESS_H
#define DTF_DRIVER_PROCESS_H

#include "dtf/Support/Status.h"

#include <sys/types.h>

#include <utility>
#include <vector>

namespace dtf {

/// A child process, which never outlives the thread that has started it.
class Process {
public:
  /// Looks for the first argument on the PATH. `settings` are `NAME=VALUE`, and overrule the
  /// environment. One that `standsApart` does not get the signals for its parent's process group.
  static Result<Process> start(const std::vector<std::string> &arguments,
                               const std::vector<std::string> &settings = {},
                               bool standsApart = false);

  Process(Process &&other) noexcept : id(std::exchange(other.id, 0)), succeeded(other.succeeded) {}
  Process &operator=(Process other) noexcept {
    std::swap(id, other.id);
    std::swap(succeeded, other.succeeded);
    return *this;
  }
  /// Kills it if it still runs.
  ~Process();

  /// Waits for its end, and says whether it succeeded.
  bool wait();
  /// The same without waiting: nothing while it runs.
  std::optional<bool> poll();
  void askToStop() const;

private:
  explicit Process(pid_t id) : id(id) {}

  void reap(int options);

  pid_t id;
  std::optional<bool> succeeded;
};

/// The file of this process's program.
std::string ownExecutable();

/// Sets a process up that is going to hold a task.
void prepareForTask();

} // namespace dtf

#endif // DTF_DRIVER_PROCESS_H
