// The command-line tools, each as a function that returns its exit status. They load the compiler
// only when they need it.

#ifndef DTF_DRIVER_COMMANDS_H
#define DTF_DRIVER_COMMANDS_H

namespace dtf {

int runCommand(int argc, const char *const *argv);
int serveCommand(int argc, const char *const *argv);
int compileCommand(int argc, const char *const *argv);
int translateCommand(int argc, const char *const *argv);

} // namespace dtf

#endif // DTF_DRIVER_COMMANDS_H
