#ifndef DTF_DRIVER_COMPILERLIBRARY_H
#define DTF_DRIVER_COMPILERLIBRARY_H

#include "dtf/Support/Status.h"

#include <map>
#include <vector>

namespace dtf {

/// Options of the compiler's C interface.
using CompilerOptions = std::vector<std::pair<std::string, std::string>>;

struct ProgramFile {
  std::string path, contents;
};

/// Outputs by name.
using CompilerOutputs = std::map<std::string, std::string>;

/// Loads the compiler library, and calls `dtf_compile` or one of its siblings. It prints what that
/// finds wrong with the program, unless it can put that in `diagnostics`.
Result<CompilerOutputs> invokeCompiler(const char *action, const ProgramFile &program,
                                       const CompilerOptions &options,
                                       std::string *diagnostics = nullptr);

/// Changes whenever the library does. It does not load it.
std::string compilerIdentity();

/// The file of this process's program.
std::string ownExecutable();

} // namespace dtf

#endif // DTF_DRIVER_COMPILERLIBRARY_H
