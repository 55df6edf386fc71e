#include "dtf/Support/FileLog.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/StoredBytes.h"

namespace dtf {

static thread_local FileLog *current = nullptr;

FileLog::FileLog() : outer(std::exchange(current, this)) {}
FileLog::~FileLog() { current = outer; }

/// A pipe or a device gives its contents only once, so it is left alone, and counts as absent.
static std::string presentHashOf(const std::string &path) {
  if (!isRegularFile(path))
    return "";
  Result<InputFile> file = InputFile::open(path);
  Result<std::string> hash = file.ok() ? hashOfRange(*file, 0, file->size()) : file.status();
  return hash.ok() ? *hash : "";
}

void FileLog::noteRead(const std::string &path, std::string_view contents) {
  if (current)
    current->records += strCat(ContentHash::of(contents), ' ', path.c_str(), '\0');
}

void FileLog::noteUse(const std::string &path) {
  if (current)
    current->records += strCat(presentHashOf(path), ' ', path.c_str(), '\0');
}

bool areFilesUnchanged(std::string_view log) {
  while (!log.empty()) {
    size_t space = log.find(' '), end = log.find('\0');
    if (end == std::string_view::npos || space > end ||
        presentHashOf(std::string(log.substr(space + 1, end - space - 1))) != log.substr(0, space))
      return false;
    log.remove_prefix(end + 1);
  }
  return true;
}

} // namespace dtf
