// Datasets that come from files. A file thread reads one chunk of records while the chunk before it
// is used.

#include "Stage.h"

#include "dtf/Formats/Records.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace data {
namespace {

/// A chunk ends at either limit. Much smaller ones would spend their time on waking threads.
constexpr size_t kChunkRecords = 1024, kChunkBytes = 256 << 10;

struct FileSource {
  std::string node;
  Tensor paths;
  RecordFormat format;
  /// These three are for CSV.
  bool hasHeader = false;
  Element defaults;
  Shape columns;
};

/// Where a record begins.
struct Bookmark {
  uint64_t file = 0;
  RecordReader::Position position;
};

struct Chunk {
  struct Record {
    Outcome outcome;
    Bookmark following;
  };

  std::vector<Record> records;
  bool isLast = false, lacksMemory = false;
  std::atomic<bool> isRead = false;
};

/// Goes through the files, on one file thread at a time.
class Scanner {
public:
  Scanner(std::shared_ptr<const FileSource> source, Bookmark start)
      : source(std::move(source)), at(start) {}

  void read(Chunk &chunk) {
    auto isAtEnd = [&] { return std::cmp_greater_equal(at.file, source->paths.size()); };
    for (size_t bytes = 0;
         !isAtEnd() && chunk.records.size() < kChunkRecords && bytes < kChunkBytes;) {
      Result<std::optional<std::string_view>> record = nextRecord();
      if (record.ok() && *record) {
        bytes += (*record)->size();
        at.position = reader->position();
        chunk.records.push_back({outcomeOf(**record), at});
        continue;
      }
      // Nothing after a damaged record can be trusted, so that too leads on to the next file.
      reader.reset();
      at = {at.file + 1};
      if (!record.ok())
        chunk.records.push_back({{{}, record.status().within(source->node)}, at});
    }
    chunk.isLast = isAtEnd();
  }

private:
  Result<std::optional<std::string_view>> nextRecord() {
    if (reader)
      return reader->next();
    std::string path(std::string_view(source->paths.values<TensorString>()[at.file]));
    DTF_ASSIGN(reader, RecordReader::open(path, source->format));
    if (at.position.offset > 0) {
      DTF_TRY(reader->skipTo(at.position));
    } else if (source->hasHeader) {
      DTF_ASSIGN(std::optional<std::string_view> header, reader->next());
      if (!header)
        return invalidArgument("'", path, "' is empty, but should have a header");
    }
    return reader->next();
  }

  Outcome outcomeOf(std::string_view record) const {
    if (source->format.kind == RecordFormat::Kind::CsvRows) {
      Result<std::vector<Tensor>> fields =
          parseCsvRow(record, source->format.csv, source->defaults, source->columns);
      if (!fields.ok())
        return {{}, fields.status().within(source->node, ": ", reader->place())};
      return {{std::move_iterator(fields->begin()), std::move_iterator(fields->end())}};
    }
    Result<Tensor> text = Tensor::allocate(ElementType::String, {});
    if (!text.ok())
      throw std::bad_alloc();
    text->values<TensorString>()[0] = record;
    Outcome outcome;
    outcome.element.push_back(std::move(*text));
    return outcome;
  }

  const std::shared_ptr<const FileSource> source;
  Bookmark at;
  std::unique_ptr<RecordReader> reader;
};

class FileCursor : public Cursor {
public:
  explicit FileCursor(std::shared_ptr<const FileSource> source) : source(std::move(source)) {}

  Poll next(Context &context, Element &element) override {
    while (!current || numTaken == current->records.size()) {
      if (current && current->isLast)
        return Poll::Ended;
      if (!coming)
        readAhead(context);
      if (!coming->isRead)
        return Poll::Pending;
      if (coming->lacksMemory)
        throw std::bad_alloc();
      current = std::move(coming);
      numTaken = 0;
      if (!current->isLast)
        readAhead(context);
    }
    Chunk::Record &record = current->records[numTaken++];
    at = record.following;
    return record.outcome.moveTo(context, element);
  }

  void transfer(Archive &archive) override {
    archive(at.file, at.position.offset, at.position.records);
  }

private:
  void clear() override {
    at = {};
    scanner.reset();
    current = coming = nullptr;
  }

  void readAhead(Context &context) {
    if (!scanner)
      scanner = std::make_shared<Scanner>(source, at);
    coming = std::make_shared<Chunk>();
    context.pool.scheduleFileWork([scanner = scanner, chunk = coming, observer = context.observer] {
      try {
        scanner->read(*chunk);
      } catch (const std::bad_alloc &) {
        chunk->lacksMemory = true;
      }
      chunk->isRead = true;
      if (std::shared_ptr<Observer> waiting = observer.lock())
        waiting->notify();
    });
  }

  const std::shared_ptr<const FileSource> source;
  /// Of the record that it gives next.
  Bookmark at;
  std::shared_ptr<Scanner> scanner;
  std::shared_ptr<Chunk> current, coming;
  size_t numTaken = 0;
};

/// `complete` adds what the op has beside its files and their compression.
template <typename Attributes>
Result<KernelPointer>
makeFileKernel(const KernelSetup &setup, const Attributes &attributes, RecordFormat::Kind kind,
               size_t numSettings = 0,
               std::function<Status(const StageInputs &, FileSource &)> complete = nullptr) {
  DTF_ASSIGN(Compression compression, parseCompression(attributes.compression));
  auto describe = [=, node = setup.node](const StageInputs &inputs) -> Result<Opener> {
    auto source =
        std::make_shared<FileSource>(FileSource{node, inputs.operands[0], {kind, compression}});
    if (complete)
      DTF_TRY(complete(inputs, *source));
    return openerOf<FileCursor>(source);
  };
  return StageMaker(setup, attributes, describe).intoKernel(setup, 1, numSettings);
}

Status completeFixedLength(const StageInputs &inputs, FileSource &source) {
  RecordFormat &format = source.format;
  DTF_TRY(checkSetting("a record's size", format.recordBytes = inputs.settings[0], 1));
  DTF_TRY(checkSetting("the header's size", format.headerBytes = inputs.settings[1], 0));
  return checkSetting("the footer's size", format.footerBytes = inputs.settings[2], 0);
}

Status completeCsv(const instr::DataCsv &attributes, const StageInputs &inputs,
                   FileSource &source) {
  source.hasHeader = inputs.settings[0] != 0;
  source.format.csv = {attributes.delimiter[0], inputs.settings[1] == 0, attributes.missing};
  source.defaults = inputs.operandsFrom(1);
  source.columns = attributes.columns;
  for (const Tensor &fallback : source.defaults)
    if (fallback.size() > 1)
      return invalidArgument("a field has one default or none, but one has ", fallback.size());
  return {};
}

} // namespace
} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataLines &attributes) {
  return data::makeFileKernel(setup, attributes, RecordFormat::Kind::Lines);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataTfRecords &attributes) {
  return data::makeFileKernel(setup, attributes, RecordFormat::Kind::TfRecords);
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::DataFixedRecords &attributes) {
  return data::makeFileKernel(setup, attributes, RecordFormat::Kind::FixedLength, 3,
                              data::completeFixedLength);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataCsv &attributes) {
  return data::makeFileKernel(setup, attributes, RecordFormat::Kind::CsvRows, 2,
                              std::bind_front(data::completeCsv, attributes));
}

} // namespace dtf
