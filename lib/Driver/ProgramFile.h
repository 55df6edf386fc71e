#ifndef DTF_DRIVER_PROGRAMFILE_H
#define DTF_DRIVER_PROGRAMFILE_H

#include "dtf/Support/SourceFile.h"

namespace dtf {

/// A source, or a bundle.
struct ProgramFile : SourceFile {};

/// Takes a file of any kind, or a SavedModel's folder.
Result<ProgramFile> readProgram(const std::string &path);

} // namespace dtf

#endif // DTF_DRIVER_PROGRAMFILE_H
