#ifndef DTF_DRIVER_COMPILERLIBRARY_H
#define DTF_DRIVER_COMPILERLIBRARY_H

#include "ProgramFile.h"

#include "dtf/Support/CompileOptions.h"

#include <map>

namespace dtf {

/// What the compiler has found wrong with a program.
struct Diagnostics {
  /// Ready to print.
  std::string text;
  /// The program asks for a GPU that the cluster, as it was described, does not have.
  bool missesGpu = false;
};

/// Outputs by name.
using CompilerOutputs = std::map<std::string, std::string>;

/// Loads the compiler library, and calls `dtf_compile` or one of its siblings. It prints what that
/// finds wrong with the program, unless it can put that in `diagnostics`. The failure has the
/// compiler's code.
Result<CompilerOutputs> invokeCompiler(const char *action, const ProgramFile &program,
                                       const CompilerOptions &options,
                                       Diagnostics *diagnostics = nullptr);

/// Changes whenever the library does. It does not load it.
std::string compilerIdentity();

} // namespace dtf

#endif // DTF_DRIVER_COMPILERLIBRARY_H
