// Bytes that stay in a file until they are needed, and are checked when they are read.

#ifndef DTF_SUPPORT_STOREDBYTES_H
#define DTF_SUPPORT_STOREDBYTES_H

#include "dtf/Support/LargeFiles.h"

#include <absl/functional/function_ref.h>
#include <memory>

struct XXH3_state_s;

namespace dtf {

/// A constant of this size or more is worth leaving in its file.
constexpr uint64_t kMinParameterBytes = 64 << 10;

/// XXH3-128, which keeps up with a disk's cache. It detects accidents, and not forgery.
class ContentHash {
public:
  static constexpr size_t kDigits = 32;
  static std::string of(std::string_view bytes);
  /// Whether `text` could be a digest.
  static bool isDigest(std::string_view text);

  ContentHash();
  void add(std::string_view bytes);
  /// In hexadecimal.
  std::string digest() const;

private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s *)> state;
};

using ChunkReader = absl::FunctionRef<Status(std::string_view chunk)>;

/// Reads `size` bytes in chunks that fit a cache.
Status readInChunks(const InputFile &file, uint64_t offset, uint64_t size, ChunkReader take);
Result<std::string> hashOfRange(const InputFile &file, uint64_t offset, uint64_t size);

/// Bytes in a file, and their hash. They are `runs` runs of equal length, whose starts are `stride`
/// apart, as some columns of a matrix are.
struct StoredBytes {
  std::string path;
  uint64_t offset = 0, size = 0;
  std::string hash;
  uint64_t runs = 1, stride = 0;

  /// These fail, with the file's name, unless it still has these bytes. That shows only at the end.
  Status read(void *to) const;
  Status read(ChunkReader take) const;
  /// From the file that `path` named when it was opened.
  Status read(const InputFile &file, ChunkReader take) const;
};

} // namespace dtf

#endif // DTF_SUPPORT_STOREDBYTES_H
