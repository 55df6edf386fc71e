#ifndef DTF_COMPILER_NAMEDOPTIONS_H
#define DTF_COMPILER_NAMEDOPTIONS_H

#include "dtf/Compiler/Compiler.h"

namespace dtf {

/// The compiler's options, set from text by the names that dtf-c/Compiler.h lists.
class NamedOptions {
public:
  Status set(const std::string &name, const std::string &value);

  CompileOptions options;
  /// For a translation.
  std::string weightsFile;

private:
  Status setCpu(const std::string &value);
  Status setGpu(const std::string &name, const std::string &value);

  /// The first choice of each replaces the default, and later ones add to it.
  bool hasChosenCpu = false, hasChosenGpu = false;
};

} // namespace dtf

#endif // DTF_COMPILER_NAMEDOPTIONS_H
