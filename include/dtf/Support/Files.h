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
