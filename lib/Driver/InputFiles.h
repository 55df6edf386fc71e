// The files behind a command's arguments, which none of its outputs may replace.

#ifndef DTF_DRIVER_INPUTFILES_H
#define DTF_DRIVER_INPUTFILES_H

#include "ProgramFile.h"
#include "SharedFlags.h"

namespace dtf {

class InputFiles {
public:
  InputFiles &add(const std::string &path);
  /// With the weights, variables and assets that go with it.
  InputFiles &add(const ProgramFile &program);
  InputFiles &add(const SelectionFlags &selection);
  InputFiles &add(const OptionFlags &options);
  /// Takes a prefix, one of a checkpoint's files, or a folder.
  InputFiles &addCheckpoints(const std::string &path);
  /// Takes the text of a `FileLog`. Only the compiler finds the vocabularies that a graph names.
  InputFiles &addLogged(const std::string &log);

  /// As `checkOutputs`.
  Status check(const std::vector<std::string> &outputs) const;

private:
  InputFiles &addFolder(const std::string &folder);

  std::vector<std::string> paths;
};

} // namespace dtf

#endif // DTF_DRIVER_INPUTFILES_H
