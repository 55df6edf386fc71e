#include "Process.h"

#include <absl/synchronization/mutex.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

namespace dtf {

std::string ownExecutable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

void prepareForTask() {
  // gRPC frees its buffers after each message. If malloc gave them back to the system at once,
  // every page that is received would take a fault. An idle task gives them back.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  // Debian's Abseil otherwise records every lock that gRPC takes, in a graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

static std::vector<char *> pointersTo(const std::vector<std::string> &texts) {
  std::vector<char *> pointers;
  pointers.reserve(texts.size());
  for (const std::string &text : texts)
    pointers.push_back(const_cast<char *>(text.c_str()));
  return pointers;
}

Result<Process> Process::start(const std::vector<std::string> &arguments,
                               const std::vector<std::string> &settings, bool standsApart) {
  std::vector<char *> pointers = pointersTo(arguments);
  pointers.push_back(nullptr);
  // A lookup takes the first of a name.
  std::vector<char *> environment = pointersTo(settings);
  for (char **each = environ; *each; ++each)
    environment.push_back(*each);
  environment.push_back(nullptr);
  pid_t parent = getpid();
  pid_t child = fork();
  if (child < 0)
    return Status(StatusCode::ResourceExhausted, "cannot start ", arguments[0], ": ",
                  std::strerror(errno));
  if (child > 0)
    return Process(child);
  if (standsApart)
    setsid();
  // The parent may have died before the request to follow it.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
    execvpe(pointers[0], pointers.data(), environment.data());
  _exit(127);
}

Process::~Process() {
  if (id == 0)
    return;
  kill(id, SIGKILL);
  wait();
}

void Process::reap(int options) {
  int status = 0;
  if (id == 0 || TEMP_FAILURE_RETRY(waitpid(id, &status, options)) == 0)
    return;
  id = 0;
  succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

bool Process::wait() {
  reap(0);
  return succeeded.value_or(false);
}

std::optional<bool> Process::poll() {
  reap(WNOHANG);
  return succeeded;
}

void Process::askToStop() const {
  if (id != 0)
    kill(id, SIGTERM);
}

} // namespace dtf
