#ifndef DTF_SUPPORT_FILES_H
#define DTF_SUPPORT_FILES_H

#include "dtf/Support/Status.h"

namespace dtf {

/// Reads a whole file; `-` is standard input.
Result<std::string> readFile(const std::string &path);

/// Replaces a file in one step, so that no reader sees half of it and a failure loses nothing.
/// `-` is standard output.
Status writeFile(const std::string &path, std::string_view contents);

/// Fails if `writeFile` clearly would, so that a long run is not wasted.
Status checkWritable(const std::string &path);

bool isRegularFile(const std::string &path);
/// Also creates the folders above it. The empty path is the current folder.
Status createFolder(const std::string &path);

// For those who handle files themselves.

/// Refuses `gs://` and the like, by name.
Status checkLocal(const std::string &path);
/// As in "cannot read 'x': No such file or directory".
Status fileFailure(std::string_view action, std::string_view path, int error = errno);
/// Returns false, with `errno` set, on failure.
bool writeAll(int file, std::string_view contents);
/// A new name for a file that is to become `path`. It ends in `kPartialSuffix`.
std::string partialNameOf(const std::string &path);
constexpr std::string_view kPartialSuffix = ".partial";

/// A private folder that is removed with its contents.
class TemporaryFolder {
public:
  static Result<TemporaryFolder> create();
  TemporaryFolder(TemporaryFolder &&other) noexcept : root(std::exchange(other.root, "")) {}
  ~TemporaryFolder();

  std::string path(std::string_view name) const { return strCat(root, "/", name); }

private:
  explicit TemporaryFolder(std::string root) : root(std::move(root)) {}
  std::string root;
};

} // namespace dtf

#endif // DTF_SUPPORT_FILES_H
