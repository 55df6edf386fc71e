#include "ProgramWatch.h"

#include "dtf/Formats/CheckpointFolder.h"

#include <sys/stat.h>

#include <filesystem>

namespace dtf {

static std::string stampOfFile(const std::string &path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode))
    return "";
  return strCat(path, " ", info.st_ino, " ", info.st_size, " ", info.st_mtim.tv_sec, ".",
                info.st_mtim.tv_nsec, "\n");
}

/// Of a file, and of those beside it whose names go on with one of `endings`.
static std::string stampOfFamily(const std::string &path,
                                 std::initializer_list<const char *> endings) {
  std::set<std::string> stamps{stampOfFile(path)};
  std::error_code error;
  std::filesystem::path own = std::filesystem::absolute(path, error);
  for (std::filesystem::directory_iterator each(own.parent_path(), error), end;
       !error && each != end; each.increment(error))
    for (const char *ending : endings)
      if (each->path().native().starts_with(own.native() + ending))
        stamps.insert(stampOfFile(each->path()));
  return strJoin(stamps, "");
}

static std::string stampOfPrefix(const std::string &prefix) {
  return stampOfFamily(prefix, {".index", ".data-"});
}

/// Of a SavedModel, if `folder` is one.
static std::string stampOfSavedModel(const std::string &folder) {
  return stampOfFamily(folder + "/saved_model.pb", {"txt"}) +
         stampOfPrefix(folder + "/variables/variables");
}

ProgramWatch::ProgramWatch(std::string program, std::string restore)
    : program(std::move(program)), restore(std::move(restore)),
      latest{stampOfProgram(), stampOfCheckpoint()}, seen(latest) {}

std::string ProgramWatch::stampOfProgram() const {
  // Exporters of ONNX give these names to the file of weights.
  return stampOfFamily(program, {".data", "_data"}) +
         stampOfSavedModel(program.ends_with("saved_model.pb")
                               ? std::filesystem::absolute(program).parent_path().string()
                               : program);
}

std::string ProgramWatch::stampOfCheckpoint() const {
  if (restore.empty())
    return "";
  Result<std::vector<std::string>> listed = listCheckpoints(restore);
  return stampOfPrefix(restore) + stampOfSavedModel(restore) +
         (listed.ok() && !listed->empty() ? stampOfPrefix(listed->front()) : "");
}

bool ProgramWatch::look() {
  // A checkpoint appears whole, and a job may well write one between any two looks.
  std::string before = std::exchange(latest, {stampOfProgram(), stampOfCheckpoint()}).program;
  return latest != seen && latest.program == before;
}

} // namespace dtf
