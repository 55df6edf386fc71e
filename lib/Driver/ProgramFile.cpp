#include "ProgramFile.h"

#include "dtf/Support/Files.h"

#include <filesystem>

namespace dtf {

Result<ProgramFile> readProgram(const std::string &path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    for (const char *name : {"saved_model.pb", "saved_model.pbtxt"})
      if (std::filesystem::path file = std::filesystem::path(path) / name; isRegularFile(file))
        return readProgram(file);
    return invalidArgument(path, " is a folder without a saved_model.pb; name the .onnx file in "
                                 "it, or if it holds versions of a model, one of them");
  }
  DTF_ASSIGN(SourceFile file, SourceFile::open(path));
  if (file.size() == 0)
    return invalidArgument(path, " is empty");
  return ProgramFile{std::move(file)};
}

} // namespace dtf
