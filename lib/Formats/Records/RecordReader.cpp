// Where each kind of record begins and ends.

#include "../Crc32c.h"
#include "ByteStream.h"

#include "dtf/Support/OutOfMemory.h"

#include <cstring>

namespace dtf {
namespace {

using Record = std::optional<std::string_view>;

class StreamReader : public RecordReader {
public:
  explicit StreamReader(std::unique_ptr<ByteStream> stream) : stream(std::move(stream)) {}

  /// Nothing can be trusted after a failure, so the file ends there.
  Result<Record> next() final {
    if (hasFailed)
      return Record();
    start = stream->offset();
    Result<Record> record = orOutOfMemory([&] { return read(); });
    hasFailed = !record.ok();
    numRecords += record.ok() && *record ? 1 : 0;
    return record;
  }

  std::string place() const override { return strCat("'", stream->path(), "', offset ", start); }
  Position position() const final { return {stream->offset(), numRecords}; }

  Status skipTo(Position position) override {
    numRecords = position.records;
    DTF_ASSIGN(bool fits,
               stream->skip(position.offset - std::min(position.offset, stream->offset())));
    if (fits)
      return {};
    return Status(StatusCode::DataLoss, "'", stream->path(), "' ends before offset ",
                  position.offset, ", where reading was to go on; the file has changed");
  }

protected:
  virtual Result<Record> read() = 0;

  template <typename... Parts>
  Status lost(const Parts &...parts) const {
    return Status(StatusCode::DataLoss, place(), ": ", parts...);
  }

  const std::unique_ptr<ByteStream> stream;
  uint64_t start = 0, numRecords = 0;

private:
  bool hasFailed = false;
};

class LineReader : public StreamReader {
public:
  using StreamReader::StreamReader;
  std::string place() const override { return strCat("'", stream->path(), "', line ", numRecords); }

private:
  Result<Record> read() override {
    size_t searched = 0, length = 0;
    bool hasMore = true;
    while ((length = stream->window().find('\n', searched)) == std::string_view::npos && hasMore) {
      searched = stream->window().size();
      DTF_ASSIGN(hasMore, stream->fill(searched + 1));
    }
    std::string_view line = stream->window().substr(0, length);
    stream->consume(line.size() + (hasMore ? 1 : 0));
    // TensorFlow drops carriage returns wherever they are.
    if (line.ends_with('\r'))
      line.remove_suffix(1);
    if (line.find('\r') != std::string_view::npos) {
      cleaned = line;
      std::erase(cleaned, '\r');
      line = cleaned;
    }
    return hasMore || !line.empty() ? Record(line) : Record();
  }

  TensorString cleaned;
};

/// A row ends with LF, CR or both, outside quotes.
class CsvRowReader : public StreamReader {
public:
  CsvRowReader(std::unique_ptr<ByteStream> stream, CsvSyntax syntax)
      : StreamReader(std::move(stream)), syntax(std::move(syntax)) {}

  std::string place() const override {
    return strCat("'", stream->path(), knowsLines ? "', line " : "', row ", line);
  }

  Status skipTo(Position position) override {
    // A position does not say how many line breaks were within quotes.
    knowsLines = position.records == 0;
    nextLine = position.records + 1;
    return StreamReader::skipTo(position);
  }

private:
  enum class State : uint8_t { Unquoted, Quoted, AfterQuote };

  Result<Record> read() override {
    line = nextLine++;
    State state = State::Unquoted;
    size_t length = 0;
    bool hasMore = true;
    while (hasMore && !findEnd(stream->window(), length, state)) {
      DTF_ASSIGN(hasMore, stream->fill(length + 1));
    }
    if (state == State::Quoted) {
      stream->consume(length);
      return invalidArgument(place(), ": a quote that opens here is never closed");
    }
    size_t ending = hasMore ? 1 : 0;
    if (hasMore && stream->window()[length] == '\r') {
      // If this fails, so does the next row.
      Result<bool> goesOn = stream->fill(length + 2);
      ending += goesOn.ok() && *goesOn && stream->window()[length + 1] == '\n' ? 1 : 0;
    }
    std::string_view row = stream->window().substr(0, length);
    stream->consume(length + ending);
    return length + ending > 0 ? Record(row) : Record();
  }

  /// Moves `at` on to the row's line break, or returns false at the end of `text`.
  bool findEnd(std::string_view text, size_t &at, State &state) {
    size_t i = at;
    for (; i < text.size(); ++i) {
      char c = text[i];
      if (state == State::Unquoted && static_cast<unsigned char>(c) > '"')
        continue;
      if (state == State::Quoted) {
        nextLine += knowsLines && c == '\n' ? 1 : 0;
        state = c == '"' ? State::AfterQuote : state;
      } else if (c == '\n' || c == '\r') {
        break;
      } else if (state == State::AfterQuote) {
        state = c == syntax.delimiter ? State::Unquoted : State::Quoted;
      } else if (c == '"' && syntax.usesQuotes && (i == 0 || text[i - 1] == syntax.delimiter)) {
        state = State::Quoted;
      }
    }
    at = i;
    return i < text.size();
  }

  const CsvSyntax syntax;
  uint64_t line = 0, nextLine = 1;
  bool knowsLines = true;
};

class FixedLengthReader : public StreamReader {
public:
  FixedLengthReader(std::unique_ptr<ByteStream> stream, const RecordFormat &format)
      : StreamReader(std::move(stream)), header(format.headerBytes), length(format.recordBytes),
        footer(format.footerBytes), hop(format.hopBytes) {}

  Status checkSize() const {
    std::optional<uint64_t> size = stream->size();
    if (hop > 0 || !size)
      return {};
    if (*size < header + footer)
      return invalidArgument("'", stream->path(), "' has ", *size,
                             " bytes, which is less than its header and its footer");
    if (uint64_t rest = (*size - header - footer) % length; rest > 0)
      return invalidArgument("'", stream->path(), "', offset ", *size - footer - rest, ": ",
                             truncation(rest));
    return {};
  }

private:
  std::string truncation(uint64_t rest) const {
    return strCat("the last record is truncated: it has ", rest, " of ", length, " bytes");
  }

  Result<Record> read() override {
    uint64_t stride = hop > 0 ? hop : length;
    start = header + (numRecords * stride);
    DTF_ASSIGN(bool fits, stream->skip(start - std::min(start, stream->offset())));
    if (fits) {
      DTF_ASSIGN(fits, stream->fill(length + footer));
    }
    std::string_view window = stream->window();
    if (!fits && hop == 0 && window.size() > footer)
      return lost(truncation(window.size() - footer));
    if (!fits)
      return Record();
    stream->consume(std::min(stride, length));
    return Record(window.substr(0, length));
  }

  const uint64_t header, length, footer, hop;
};

/// Each record is its length, the length's checksum, its bytes and their checksum.
class TfRecordReader : public StreamReader {
public:
  using StreamReader::StreamReader;

private:
  static constexpr size_t kLengthBytes = 8, kChecksumBytes = 4;
  static constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;

  static bool isFollowedByChecksum(std::string_view bytes) {
    uint32_t stored = 0;
    std::memcpy(&stored, bytes.end(), sizeof(stored));
    return stored == maskCrc(crc32c(bytes));
  }

  std::string_view hint() const {
    if (start > 0)
      return "";
    if (stream->window().starts_with("\x1f\x8b"))
      return "; the file looks compressed, so give the compression type GZIP";
    return stream->window().starts_with("\x78")
               ? "; the file looks compressed, so give the compression type ZLIB"
               : "; the file may not be a TFRecord file";
  }

  Result<Record> read() override {
    DTF_ASSIGN(bool fits, stream->fill(kHeaderBytes));
    if (stream->window().empty())
      return Record();
    if (!fits)
      return lost("truncated record: the file ends within its length");
    if (!isFollowedByChecksum(stream->window().substr(0, kLengthBytes)))
      return lost("corrupted record: its length does not match its checksum", hint());
    uint64_t length = 0;
    std::memcpy(&length, stream->window().data(), sizeof(length));
    uint64_t total = kHeaderBytes + std::min<uint64_t>(length, INT64_MAX) + kChecksumBytes;
    DTF_ASSIGN(fits, stream->fill(total));
    if (!fits)
      return lost("truncated record: the file ends after ", stream->window().size(), " of its ",
                  total, " bytes");
    std::string_view record = stream->window().substr(kHeaderBytes, length);
    if (!isFollowedByChecksum(record))
      return lost("corrupted record: its bytes do not match their checksum");
    stream->consume(total);
    return Record(record);
  }
};

} // namespace

Result<Compression> parseCompression(std::string_view name) {
  if (name.empty())
    return Compression::None;
  if (name == "ZLIB" || name == "GZIP")
    return name == "ZLIB" ? Compression::Zlib : Compression::Gzip;
  return invalidArgument("there is no compression type '", name, "'; use 'ZLIB', 'GZIP' or none");
}

Result<std::unique_ptr<RecordReader>> RecordReader::open(const std::string &path,
                                                         const RecordFormat &format) {
  using enum RecordFormat::Kind;
  using Pointer = std::unique_ptr<RecordReader>;
  if (format.kind == FixedLength &&
      (format.recordBytes <= 0 ||
       std::min({format.headerBytes, format.footerBytes, format.hopBytes}) < 0))
    return invalidArgument("a record needs a positive length, and no header, footer or hop may be "
                           "negative");
  DTF_ASSIGN(std::unique_ptr<ByteStream> stream,
             orOutOfMemory([&] { return ByteStream::open(path, format.compression); }));
  if (format.kind == Lines)
    return Pointer(std::make_unique<LineReader>(std::move(stream)));
  if (format.kind == CsvRows)
    return Pointer(std::make_unique<CsvRowReader>(std::move(stream), format.csv));
  if (format.kind == TfRecords)
    return Pointer(std::make_unique<TfRecordReader>(std::move(stream)));
  auto reader = std::make_unique<FixedLengthReader>(std::move(stream), format);
  DTF_TRY(reader->checkSize());
  return Pointer(std::move(reader));
}

} // namespace dtf
