#ifndef DTF_SUPPORT_SOURCEFILE_H
#define DTF_SUPPORT_SOURCEFILE_H

#include "dtf/Support/StoredBytes.h"

namespace dtf {

struct ByteRange {
  uint64_t offset = 0, size = 0;
};

/// A program on its way to the compiler. A large binary file is `stored`: it stays on the disk, and
/// is read in pieces. A text is in memory, and so is whatever comes from a pipe or as bytes.
struct SourceFile {
  /// `-` is standard input.
  static Result<SourceFile> open(const std::string &path);

  uint64_t size() const { return stored ? stored->size() : contents.size(); }
  /// Whether it begins as neither a text nor MLIR's bytecode does.
  bool isBinaryModel() const;
  /// `contents` without the byte-order mark that editors on Windows add. A NUL follows it.
  std::string_view text() const;

  /// The range must be within `size()`.
  Status read(ByteRange range, void *to) const;
  Status read(ByteRange range, ChunkReader take) const;
  /// The SHA-256 digest of all its bytes.
  Result<std::string> digest() const;
  /// Fails if a stored file has been written or replaced, since its pieces may then not agree.
  Status checkUnchanged() const;

  /// For messages, and to find the files beside it.
  std::string path;
  /// All its bytes, or only the first few if it is stored.
  std::string contents;
  /// Its own path is absolute and has no links, so other processes find the same file.
  std::shared_ptr<const InputFile> stored;
  /// What the file system said of a stored file when it was opened.
  std::string stamp;
};

} // namespace dtf

#endif // DTF_SUPPORT_SOURCEFILE_H
