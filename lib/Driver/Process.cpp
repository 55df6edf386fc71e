#include "Process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace dtf {

Result<Process> Process::start(const std::vector<std::string> &arguments) {
  std::vector<char *> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string &argument : arguments)
    pointers.push_back(const_cast<char *>(argument.c_str()));
  pointers.push_back(nullptr);
  pid_t parent = getpid();
  pid_t child = fork();
  if (child < 0)
    return Status(StatusCode::ResourceExhausted, "cannot start ", arguments[0], ": ",
                  std::strerror(errno));
  if (child > 0)
    return Process(child);
  // The parent may have died before the request to follow it.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
    execvp(pointers[0], pointers.data());
  _exit(127);
}

Process::~Process() {
  if (id == 0)
    return;
  kill(id, SIGKILL);
  wait();
}

bool Process::wait() {
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  id = 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

} // namespace dtf
