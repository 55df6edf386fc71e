// The files that input pipelines read.

#ifndef DTF_FORMATS_RECORDS_H
#define DTF_FORMATS_RECORDS_H

#include "dtf/Support/Tensor.h"

namespace dtf {

enum class Compression : uint8_t { None, Zlib, Gzip };

/// Takes TensorFlow's names: "", "ZLIB" and "GZIP".
Result<Compression> parseCompression(std::string_view name);

struct CsvSyntax {
  char delimiter = ',';
  bool usesQuotes = true;
  /// A field with this text is missing, as an empty one is.
  std::string missing;
};

struct RecordFormat {
  /// A row of CSV may have line breaks within quotes.
  enum class Kind : uint8_t { Lines, CsvRows, FixedLength, TfRecords };

  Kind kind = Kind::Lines;
  Compression compression = Compression::None;
  /// For records of a fixed length. One begins `hopBytes` after the last, or if that is 0, at its
  /// end. Only in that case is it an error if bytes are left over.
  int64_t headerBytes = 0, recordBytes = 0, footerBytes = 0, hopBytes = 0;
  CsvSyntax csv;
};

/// Goes through the records of one file, with a buffer of a fixed size. Its calls block.
class RecordReader {
public:
  static Result<std::unique_ptr<RecordReader>> open(const std::string &path,
                                                    const RecordFormat &format);
  virtual ~RecordReader() = default;

  /// Nothing at the end. The bytes last until the next call. A failure names the file and the
  /// place.
  virtual Result<std::optional<std::string_view>> next() = 0;
  /// Of the latest record: the file, and its line or its offset.
  virtual std::string place() const = 0;
  /// Where the next record begins, in the bytes after decompression, and how many came before it.
  struct Position {
    uint64_t offset = 0, records = 0;
  };
  virtual Position position() const = 0;
  /// Requires a reader that has read nothing.
  virtual Status skipTo(Position position) = 0;
};

/// One scalar for each of `defaults`, whose type it has. A default without elements makes its field
/// required. `columns` lists the fields that are wanted, in rising order, or is empty for all.
Result<std::vector<Tensor>> parseCsvRow(std::string_view row, const CsvSyntax &syntax,
                                        std::span<const Tensor> defaults,
                                        std::span<const int64_t> columns);

/// Its bytes count toward the memory limit.
Result<TensorString> readWholeFile(const std::string &path);

/// The files that match a pattern with `*`, `?` and `[...]`, sorted by name.
Result<std::vector<std::string>> matchFiles(const std::string &pattern);

} // namespace dtf

#endif // DTF_FORMATS_RECORDS_H
