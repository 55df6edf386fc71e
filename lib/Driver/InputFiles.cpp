#include "InputFiles.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Files.h"

#include <filesystem>
#include <set>

namespace dtf {

namespace fs = std::filesystem;

InputFiles &InputFiles::add(const std::string &path) {
  if (!path.empty())
    paths.push_back(path);
  return *this;
}

/// After each `opening` in a program's text, what stands between `before` and the next quote.
static std::set<std::string_view> filesIn(std::string_view text, std::string_view opening,
                                          std::string_view before) {
  std::set<std::string_view> files;
  for (size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at)) {
    at = text.find(before, at);
    if (at == std::string_view::npos)
      break;
    at += before.size();
    files.insert(text.substr(at, text.find('"', at) - at));
  }
  return files;
}

InputFiles &InputFiles::add(const ProgramFile &program) {
  fs::path path = program.path, folder = path.parent_path();
  add(program.path);
  if (path.stem() == "saved_model")
    return addFolder(folder / "variables").addFolder(folder / "assets");
  if (path.extension() == ".meta")
    return addCheckpoints(path);
  if (isBundle(program.contents))
    return *this;
  for (fs::path file : filesIn(program.contents, "dtf.weights \"", "\" in \""))
    add(file).add(folder / file.filename());
  for (fs::path file : filesIn(program.contents, "#dtf.parameter<", "\""))
    add(file);
  return *this;
}

InputFiles &InputFiles::add(const SelectionFlags &selection) {
  for (const std::string &feed : selection.feeds)
    if (size_t equals = feed.find('='); equals != std::string::npos || feed.ends_with(".npz"))
      add(feed.substr(equals + 1));
  return *this;
}

InputFiles &InputFiles::add(const OptionFlags &options) {
  for (const std::string &path : options.files())
    add(path);
  return *this;
}

/// Empty unless `name` is that of a checkpoint's file.
static std::string prefixOf(const fs::path &name) {
  std::string extension = name.extension();
  bool isPart = extension == ".index" || extension == ".meta" || extension.starts_with(".data-");
  return isPart ? name.stem() : "";
}

InputFiles &InputFiles::addCheckpoints(const std::string &path) {
  if (path.empty())
    return *this;
  std::error_code error;
  fs::path given = path;
  bool isFolder = fs::is_directory(given, error);
  if (isFolder)
    add(given / "checkpoint").addFolder(given / "variables");
  for (fs::directory_iterator file(isFolder ? given : given.parent_path() / ".", error), end;
       !error && file != end; file.increment(error)) {
    std::string prefix = prefixOf(file->path());
    if (!prefix.empty() && (isFolder || prefix == given.filename() || prefix == prefixOf(given)))
      add(file->path());
  }
  return *this;
}

InputFiles &InputFiles::addLogged(const std::string &log) {
  for (const std::string &record : strSplit(log, '\0'))
    add(record.substr(record.find(' ') + 1));
  return *this;
}

InputFiles &InputFiles::addFolder(const std::string &folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    add(file->path());
  return *this;
}

Status InputFiles::check(const std::vector<std::string> &outputs) const {
  return checkOutputs(outputs, paths);
}

} // namespace dtf
