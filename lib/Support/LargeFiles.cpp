#include "dtf/Support/LargeFiles.h"

#include "dtf/Support/Files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>

namespace dtf {

Result<InputFile> InputFile::open(const std::string &path) {
  DTF_TRY(checkLocal(path));
  int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat info{};
  if (file < 0 || fstat(file, &info) != 0)
    return fileFailure("read", path);
  return InputFile(path, file, info.st_size);
}

Result<InputFile> InputFile::holding(std::string_view contents) {
  int file = memfd_create("dtf", MFD_CLOEXEC);
  InputFile held(strCat("/proc/", getpid(), "/fd/", file), file, contents.size());
  if (file < 0 || !writeAll(file, contents))
    return fileFailure("write", "a file in memory");
  return held;
}

Result<InputFile> InputFile::createUnnamed() {
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  std::string path = folder.path("unnamed");
  int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0)
    return fileFailure("create", path);
  return InputFile(strCat("/proc/", getpid(), "/fd/", file), file, 0);
}

InputFile::~InputFile() {
  if (file >= 0)
    close(file);
}

Status InputFile::read(uint64_t offset, void *to, size_t count) const {
  for (size_t done = 0; done < count;) {
    ssize_t more = TEMP_FAILURE_RETRY(pread(file, static_cast<char *>(to) + done, count - done,
                                            static_cast<off_t>(offset + done)));
    if (more < 0)
      return fileFailure("read", name);
    if (more == 0)
      return Status(StatusCode::DataLoss, "'", name, "' is cut short");
    done += more;
  }
  return {};
}

/// Gives `file` the rights of the one at `path`.
static void inheritRights(int file, const std::string &path, const struct stat &old) {
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  // What the old group could do must not pass to another, unless all could do it.
  if (fchown(file, old.st_uid, old.st_gid) != 0 && fchown(file, geteuid(), old.st_gid) != 0)
    mode &= ~S_IRWXG | (mode << 3);
  // With an access list, the group's bits are only that list's mask.
  constexpr const char *attribute = "system.posix_acl_access";
  std::string list(std::max<ssize_t>(getxattr(path.c_str(), attribute, nullptr, 0), 0), '\0');
  if (!list.empty() && getxattr(path.c_str(), attribute, list.data(), list.size()) > 0)
    fsetxattr(file, attribute, list.data(), list.size(), 0);
  else
    fremovexattr(file, attribute);
  fchmod(file, mode);
}

Result<OutputFile> OutputFile::create(const std::string &path, unsigned mode) {
  DTF_TRY(checkLocal(path));
  struct stat old{};
  bool replaces = stat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode);
  std::string partial = partialNameOf(path);
  int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : mode);
  if (file < 0)
    return fileFailure("write", path);
  if (replaces)
    inheritRights(file, path, old);
  return OutputFile(path, partial, file);
}

OutputFile::~OutputFile() {
  if (file >= 0)
    close(file);
  if (!partial.empty())
    unlink(partial.c_str());
}

Status OutputFile::append(std::string_view contents) {
  bytes += contents.size();
  return writeAll(file, contents) ? Status() : fileFailure("write", path);
}

Status OutputFile::finish(bool syncs) {
  if ((syncs && fsync(file) != 0) || close(std::exchange(file, -1)) != 0)
    return fileFailure("write", path);
  return {};
}

Status OutputFile::rename() {
  if (::rename(partial.c_str(), path.c_str()) != 0)
    return fileFailure("write", path);
  partial.clear();
  return {};
}

Status OutputFile::commit() {
  DTF_TRY(finish());
  DTF_TRY(rename());
  // The name is in the folder, which must reach the disk too.
  std::string folder = std::filesystem::path(path).parent_path() / ".";
  if (int handle = open(folder.c_str(), O_RDONLY | O_CLOEXEC); handle >= 0) {
    fsync(handle);
    close(handle);
  }
  return {};
}

Status commitFile(const std::string &path, std::string_view contents) {
  DTF_ASSIGN(OutputFile file, OutputFile::create(path));
  DTF_TRY(file.append(contents));
  return file.commit();
}

} // namespace dtf
