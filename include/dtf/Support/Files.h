#ifndef DTF_SUPPORT_FILES_H
#define DTF_SUPPORT_FILES_H

#include "dtf/Support/Status.h"

#include <functional>

namespace dtf {

/// Reads a whole file; `-` is standard input.
Result<std::string> readFile(const std::string &path);

/// Replaces a file in one step, so that no reader sees half of it and a failure loses nothing. The
/// file keeps its mode, and a link to it stays. Pipes, devices and descriptors, such as `-` for
/// standard output, are written as they are.
Status writeFile(const std::string &path, std::string_view contents);

using ByteSink = std::function<Status(std::string_view bytes)>;

struct FileContents {
  std::string path;
  std::string_view bytes;
  /// Instead of `bytes`, for what is too large to hold: it hands the contents to the sink in
  /// pieces.
  std::function<Status(const ByteSink &)> produce;
};
/// As `writeFile`, but no file is replaced until all have been written.
Status writeFiles(const std::vector<FileContents> &files);

/// Whether `writeFile` writes `path` as it is.
bool isStream(const std::string &path);

/// Fails if `writeFile` clearly would, so that a long run is not wasted.
Status checkWritable(const std::string &path);

/// As `checkWritable`, and fails if an output is an input or another output, under any name. Empty
/// paths do not count.
Status checkOutputs(const std::vector<std::string> &outputs,
                    const std::vector<std::string> &inputs);

/// Keeps files and sockets from taking the number of a standard stream that is closed, where
/// whatever is printed would end up in them. Such an input or output still fails when it is used.
void reserveStandardStreams();
/// A tool's first step. It also makes a write that fails an error, where it would be a signal.
void prepareTool();

bool isRegularFile(const std::string &path);
/// Also creates the folders above it. The empty path is the current folder.
Status createFolder(const std::string &path);
/// As `createFolder`, but if the folder is new, only its owner may enter it.
Status createPrivateFolder(const std::string &path);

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
