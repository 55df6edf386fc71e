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

/// Both load the compiler library. What it finds wrong with the program, they print.
Result<CompilerOutputs> invokeCompiler(const ProgramFile &program, const CompilerOptions &options);
Result<CompilerOutputs> invokeTranslator(const ProgramFile &program,
                                         const CompilerOptions &options);

/// Changes whenever the library does. It does not load it.
std::string compilerIdentity();

/// The file of this process's program.
std::string ownExecutable();

} // namespace dtf

#endif // DTF_DRIVER_COMPILERLIBRARY_H
