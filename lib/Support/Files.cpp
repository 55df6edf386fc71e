#include "dtf/Support/Files.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <random>
#include <sys/stat.h>
#include <unistd.h>

namespace dtf {

namespace fs = std::filesystem;

Status fileFailure(std::string_view action, std::string_view path, int error) {
  return Status(error == ENOENT ? StatusCode::NotFound : StatusCode::FailedPrecondition, "cannot ",
                action, " '", path, "': ", std::generic_category().message(error));
}

Status checkLocal(const std::string &path) {
  for (const char *scheme : {"gs://", "s3://", "hdfs://"})
    if (path.starts_with(scheme))
      return Status(StatusCode::Unimplemented, "cannot use '", path, "': ", scheme,
                    " paths are not supported; copy the files to this machine, or mount them");
  return {};
}

bool isRegularFile(const std::string &path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Status createFolder(const std::string &path) {
  DTF_TRY(checkLocal(path));
  std::error_code error;
  if (!path.empty())
    fs::create_directories(path, error);
  return error ? fileFailure("create the folder", path, error.value()) : Status();
}

std::string partialNameOf(const std::string &path) {
  return strCat(path, ".", std::hex, std::random_device()(), kPartialSuffix);
}

bool writeAll(int file, std::string_view contents) {
  while (!contents.empty()) {
    ssize_t count = TEMP_FAILURE_RETRY(write(file, contents.data(), contents.size()));
    if (count < 0)
      return false;
    contents.remove_prefix(count);
  }
  return true;
}

Result<std::string> readFile(const std::string &path) {
  DTF_TRY(checkLocal(path));
  int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return fileFailure("read", path);
  std::string contents;
  if (struct stat info{}; fstat(file, &info) == 0 && S_ISREG(info.st_mode))
    contents.reserve(info.st_size);
  std::array<char, 1 << 16> chunk;
  ssize_t count = 0;
  while ((count = TEMP_FAILURE_RETRY(read(file, chunk.data(), chunk.size()))) > 0)
    contents.append(chunk.data(), count);
  Status status = count < 0 ? fileFailure("read", path) : Status();
  close(file);
  DTF_TRY(status);
  return contents;
}

/// Writes and closes `file`. Returns 0 or the error number.
static int writeAndClose(int file, std::string_view contents) {
  if (file < 0)
    return errno;
  int error = writeAll(file, contents) ? 0 : errno;
  return close(file) != 0 && !error ? errno : error;
}

/// Devices, pipes and links are written through, since renaming would replace them.
static bool isWrittenInPlace(const std::string &path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode);
}

Status writeFile(const std::string &path, std::string_view contents) {
  constexpr int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
  int error = 0;
  if (path == "-") {
    error = writeAndClose(dup(STDOUT_FILENO), contents);
  } else if (isWrittenInPlace(path)) {
    error = writeAndClose(open(path.c_str(), flags | O_TRUNC, 0666), contents);
  } else {
    std::string partial = partialNameOf(path);
    error = writeAndClose(open(partial.c_str(), flags | O_EXCL, 0666), contents);
    if (!error && rename(partial.c_str(), path.c_str()) != 0)
      error = errno;
    if (error)
      unlink(partial.c_str());
  }
  return error ? fileFailure("write", path, error) : Status();
}

Status checkWritable(const std::string &path) {
  if (path == "-")
    return {};
  DTF_TRY(checkLocal(path));
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    return fileFailure("write", path, EISDIR);
  std::string folder = fs::path(path).parent_path() / ".";
  if (access(isWrittenInPlace(path) ? path.c_str() : folder.c_str(), W_OK) != 0)
    return fileFailure("write", path);
  return {};
}

Result<TemporaryFolder> TemporaryFolder::create() {
  std::error_code error;
  fs::path parent = fs::temp_directory_path(error);
  std::string root = (error ? fs::path("/tmp") : parent) / "dtf-XXXXXX";
  if (!mkdtemp(root.data()))
    return fileFailure("create the temporary folder", root);
  return TemporaryFolder(root);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!root.empty())
    fs::remove_all(root, ignored);
}

} // namespace dtf
