#include "ByteStream.h"

#include "dtf/Support/Files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace dtf {

/// It stays in a core's second cache, and a system call's own cost is then about 1% of the copy's.
static constexpr size_t kBufferBytes = 128 << 10;

Result<std::string> localPathOf(const std::string &path) {
  DTF_TRY(checkLocal(path));
  if (path.find('\0') != std::string::npos)
    return invalidArgument("a file's name cannot hold a NUL, but '", path.c_str(), "...' does");
  constexpr std::string_view scheme = "file://";
  return path.starts_with(scheme) ? path.substr(scheme.size()) : path;
}

Result<std::unique_ptr<ByteStream>> ByteStream::open(const std::string &path,
                                                     Compression compression) {
  DTF_ASSIGN(std::string local, localPathOf(path));
  // A pipe would otherwise wait for a writer here.
  int file = ::open(local.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return fileFailure("read", path);
  std::unique_ptr<ByteStream> stream(new ByteStream(path, file, compression));
  struct stat facts{};
  if (fstat(file, &facts) != 0 || S_ISDIR(facts.st_mode))
    return fileFailure("read", path, S_ISDIR(facts.st_mode) ? EISDIR : errno);
  if (!S_ISREG(facts.st_mode))
    return Status(StatusCode::FailedPrecondition, "cannot read '", path,
                  "': it is not a regular file");
  stream->fileBytes = facts.st_size;
  size_t needed = std::min<uint64_t>(stream->fileBytes + 1, kBufferBytes);
  stream->buffer.resize(compression == Compression::None ? needed : kBufferBytes);
  if (compression == Compression::None)
    return stream;
  stream->compressed.resize(needed);
  constexpr int gzipHeader = 16;
  if (inflateInit2(&stream->inflater,
                   MAX_WBITS + (compression == Compression::Gzip ? gzipHeader : 0)) != Z_OK)
    return Status(StatusCode::ResourceExhausted, "out of memory: cannot decompress '", path, "'");
  return stream;
}

ByteStream::~ByteStream() {
  if (inflater.state)
    inflateEnd(&inflater);
  close(file);
}

Result<size_t> ByteStream::readFromFile(char *to, size_t room) {
  ssize_t count = 0;
  do
    count = pread(file, to, room, static_cast<off_t>(fileOffset));
  while (count < 0 && errno == EINTR);
  if (count < 0)
    return fileFailure("read", name);
  fileOffset += count;
  return static_cast<size_t>(count);
}

Status ByteStream::damaged(std::string_view how) const {
  return Status(StatusCode::DataLoss, "'", name, "', offset ", consumed, ": the ",
                compression == Compression::Gzip ? "gzip" : "zlib", " data ", how, " at byte ",
                fileOffset - inflater.avail_in, " of the file");
}

Result<size_t> ByteStream::inflateInto(char *to, size_t room) {
  auto offered = static_cast<uInt>(std::min<size_t>(room, UINT_MAX));
  inflater.next_out = reinterpret_cast<Bytef *>(to);
  inflater.avail_out = offered;
  while (inflater.avail_out == offered && !hasEnded) {
    if (!failure.ok())
      return damaged(failure.message());
    if (inflater.avail_in == 0) {
      DTF_ASSIGN(inflater.avail_in, readFromFile(compressed.data(), compressed.size()));
      inflater.next_in = reinterpret_cast<Bytef *>(compressed.data());
      if (inflater.avail_in == 0 && !isWithinStream)
        break;
    }
    int outcome = inflate(&inflater, Z_NO_FLUSH);
    isWithinStream = outcome != Z_STREAM_END;
    if (outcome == Z_STREAM_END) {
      // Files of gzip may be joined end to end.
      hasEnded = compression != Compression::Gzip;
      inflateReset(&inflater);
    } else if (outcome == Z_BUF_ERROR) {
      failure = invalidArgument("is truncated");
    } else if (outcome != Z_OK) {
      failure = invalidArgument("is damaged, or is of another kind (",
                                inflater.msg ? inflater.msg : zError(outcome), ")");
    }
  }
  return offered - inflater.avail_out;
}

Result<bool> ByteStream::readMore(uint64_t bytes) {
  std::memmove(buffer.data(), buffer.data() + begin, end - begin);
  end -= std::exchange(begin, 0);
  while (end < bytes) {
    if (end == buffer.size()) {
      size_t grown = 2 * buffer.size();
      DTF_TRY(checkMemoryFor(grown).within("'", name, "', offset ", consumed, ": a record of over ",
                                           formatBytes(end)));
      buffer.resize(grown);
    }
    char *to = buffer.data() + end;
    size_t room = buffer.size() - end;
    DTF_ASSIGN(size_t count,
               compression == Compression::None ? readFromFile(to, room) : inflateInto(to, room));
    if (count == 0)
      return false;
    end += count;
  }
  return true;
}

Result<bool> ByteStream::skip(uint64_t bytes) {
  if (size() && bytes > end - begin) {
    bool fits = consumed <= fileBytes && bytes <= fileBytes - consumed;
    fileOffset = consumed = fits ? consumed + bytes : fileBytes;
    begin = end = 0;
    return fits;
  }
  while (bytes > end - begin) {
    bytes -= end - begin;
    consume(end - begin);
    DTF_ASSIGN(bool hasMore, fill(1));
    if (!hasMore)
      return false;
  }
  consume(bytes);
  return true;
}

Result<TensorString> readWholeFile(const std::string &path) {
  DTF_ASSIGN(std::unique_ptr<ByteStream> stream, ByteStream::open(path, Compression::None));
  DTF_TRY(checkMemoryFor(*stream->size()).within("cannot read '", path, "'"));
  TensorString contents;
  contents.reserve(*stream->size());
  while (true) {
    DTF_ASSIGN(bool hasMore, stream->fill(1));
    if (!hasMore)
      return contents;
    contents += stream->window();
    stream->consume(stream->window().size());
  }
}

} // namespace dtf
