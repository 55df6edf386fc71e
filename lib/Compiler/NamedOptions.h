#ifndef DTF_COMPILER_NAMEDOPTIONS_H
#define DTF_COMPILER_NAMEDOPTIONS_H

#include "dtf/Compiler/Compiler.h"

namespace dtf {

/// The compiler's options, set from text by their names in CompileOptions.def.
class NamedOptions {
public:
  Status set(std::string_view name, const std::string &text);

  CompileOptions options;
  /// For a translation.
  std::string weightsFile;

private:
  Status addCpu(const std::string &value);
  Status addGpuArchitecture(const std::string &value);

  /// The first choice of each replaces the default, and later ones add to it.
  bool hasChosenCpu = false, hasChosenGpu = false;
};

} // namespace dtf

#endif // DTF_COMPILER_NAMEDOPTIONS_H
