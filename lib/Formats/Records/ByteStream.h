#ifndef DTF_FORMATS_RECORDS_BYTESTREAM_H
#define DTF_FORMATS_RECORDS_BYTESTREAM_H

#include "dtf/Formats/Records.h"

#include <zlib.h>

namespace dtf {

/// A window that moves through a file's bytes after decompression. It grows only to hold bytes that
/// are really there, so a damaged length allocates nothing.
class ByteStream {
public:
  static Result<std::unique_ptr<ByteStream>> open(const std::string &path, Compression compression);
  ByteStream(const ByteStream &) = delete;
  ~ByteStream();

  /// It lasts until the next `fill` or `skip`.
  std::string_view window() const { return {buffer.data() + begin, end - begin}; }
  /// Makes the window at least so long. Returns false if the file ends first.
  Result<bool> fill(uint64_t bytes) { return end - begin >= bytes ? true : readMore(bytes); }
  /// Moves the window's start, within the window.
  void consume(size_t bytes) {
    begin += bytes;
    consumed += bytes;
  }
  /// Moves it by any distance. Returns false if the file ends first.
  Result<bool> skip(uint64_t bytes);

  uint64_t offset() const { return consumed; }
  /// Known only without compression.
  std::optional<uint64_t> size() const {
    return compression == Compression::None ? std::optional(fileBytes) : std::nullopt;
  }
  const std::string &path() const { return name; }

private:
  using Bytes = std::vector<char, CountingAllocator<char>>;

  ByteStream(std::string name, int file, Compression compression)
      : name(std::move(name)), file(file), compression(compression) {}

  Result<bool> readMore(uint64_t bytes);
  /// Both return 0 at the end.
  Result<size_t> readFromFile(char *to, size_t room);
  Result<size_t> inflateInto(char *to, size_t room);
  Status damaged(std::string_view how) const;

  const std::string name;
  const int file;
  const Compression compression;
  uint64_t fileBytes = 0, fileOffset = 0, consumed = 0;
  Bytes buffer, compressed;
  size_t begin = 0, end = 0;
  z_stream inflater{};
  bool isWithinStream = false, hasEnded = false;
  /// It waits until the sound bytes before it have been read.
  Status failure;
};

/// Without the `file://` that TensorFlow allows.
Result<std::string> localPathOf(const std::string &path);

} // namespace dtf

#endif // DTF_FORMATS_RECORDS_BYTESTREAM_H
