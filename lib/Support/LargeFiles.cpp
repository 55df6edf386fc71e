#include "dtf/Support/LargeFiles.h"

#include "dtf/Support/Files.h"

#include <fcntl.h>
#include <sys/stat.h>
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

Result<OutputFile> OutputFile::create(const std::string &path) {
  DTF_TRY(checkLocal(path));
  std::string partial = partialNameOf(path);
  int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0)
    return fileFailure("write", path);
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

Status OutputFile::commit() {
  if (fsync(file) != 0 || rename(partial.c_str(), path.c_str()) != 0)
    return fileFailure("write", path);
  partial.clear();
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
