#ifndef DTF_DRIVER_COMPILERLIBRARY_H
#define DTF_DRIVER_COMPILERLIBRARY_H

#include "ProgramFile.h"

#include <map>
#include <vector>

namespace dtf {

/// Options of the compiler's C interface.
using CompilerOptions = std::vector<std::pair<std::string, std::string>>;

/// Outputs by name.
using CompilerOutputs = std::map<std::string, std::string>;

/// Loads the compiler library, and calls `dtf_compile` or one of its siblings. It prints what that
/// finds wrong with the program, unless it can put that in `diagnostics`.
Result<CompilerOutputs> invokeCompiler(const char *action, const ProgramFile &program,
                                       const CompilerOptions &options,
                                       std::string *diagnostics = nullptr);

/// Changes whenever the library does. It does not load it.
std::string compilerIdentity();

} // namespace dtf

#endif // DTF_DRIVER_COMPILERLIBRARY_H
