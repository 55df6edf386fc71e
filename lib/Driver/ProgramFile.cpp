#include "ProgramFile.h"

#include "dtf/Support/Files.h"

#include <climits>
#include <filesystem>

namespace dtf {

Result<ProgramFile> readProgram(const std::string &path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    for (const char *name : {"saved_model.pb", "saved_model.pbtxt"})
      if (std::filesystem::path file = std::filesystem::path(path) / name; isRegularFile(file))
        return readProgram(file);
    return invalidArgument(
        path,
        " is a folder without a saved_model.pb; if it holds versions of a model, name one of them");
  }
  if (std::error_code error;
      std::filesystem::file_size(path, error) > INT_MAX && !error && !path.ends_with(".mlir"))
    return invalidArgument(path, ": a graph or a bundle cannot be larger than 2 GiB");
  DTF_ASSIGN(std::string contents, readFile(path));
  if (contents.empty())
    return invalidArgument(path, " is empty");
  return ProgramFile{path, std::move(contents)};
}

} // namespace dtf
