// Files that are too large to hold in memory, or too valuable to leave in the page cache.

#ifndef DTF_SUPPORT_LARGEFILES_H
#define DTF_SUPPORT_LARGEFILES_H

#include "dtf/Support/Status.h"

#include <utility>

namespace dtf {

/// A file that is read in pieces, by any number of threads.
class InputFile {
public:
  static Result<InputFile> open(const std::string &path);
  /// A file in memory with these contents. The user's processes can open its path while it lives.
  static Result<InputFile> holding(std::string_view contents);
  /// The same, but empty and on the disk, in the folder for temporary files. It has no name there.
  static Result<InputFile> createUnnamed();
  InputFile(InputFile &&other) noexcept
      : name(std::move(other.name)), file(std::exchange(other.file, -1)), bytes(other.bytes) {}
  ~InputFile();

  const std::string &path() const { return name; }
  /// As it was when it was opened.
  uint64_t size() const { return bytes; }
  /// Fails if the file does not have all `count` bytes.
  Status read(uint64_t offset, void *to, size_t count) const;

private:
  InputFile(std::string name, int file, uint64_t bytes)
      : name(std::move(name)), file(file), bytes(bytes) {}
  std::string name;
  int file;
  uint64_t bytes;
};

/// A file that takes its name only once it is whole and on the disk. It has the mode of the file
/// that it replaces and, as far as this process may give them, the owner and the group.
class OutputFile {
public:
  /// `mode` is for a new file, and the umask narrows it.
  static Result<OutputFile> create(const std::string &path, unsigned mode = 0666);
  OutputFile(OutputFile &&other) noexcept
      : path(std::move(other.path)), partial(std::exchange(other.partial, "")),
        file(std::exchange(other.file, -1)), bytes(other.bytes) {}
  /// Removes what was not committed.
  ~OutputFile();

  Status append(std::string_view contents);
  uint64_t size() const { return bytes; }
  Status commit();

  /// The two halves of `commit`, for files that go together. Only the first can run out of room.
  Status finish(bool syncs = true);
  Status rename();

private:
  OutputFile(std::string path, std::string partial, int file)
      : path(std::move(path)), partial(std::move(partial)), file(file) {}
  std::string path, partial;
  int file;
  uint64_t bytes = 0;
};

/// Replaces a file so that neither a crash nor a power cut leaves half of it.
Status commitFile(const std::string &path, std::string_view contents);

} // namespace dtf

#endif // DTF_SUPPORT_LARGEFILES_H
