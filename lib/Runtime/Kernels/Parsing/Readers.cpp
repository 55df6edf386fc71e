// The readers that queue runners use, and the counter of their epochs.

#include "../State/Queues.h"

#include "dtf/Formats/Records.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace {

using instr::RecordKind;

/// A reader stays this far ahead within its file, so that most reads need no other thread.
constexpr size_t kAheadBytes = 64 << 10;

struct ReaderSettings {
  bool hasOneRecordPerFile() const {
    return kind == RecordKind::WholeFiles || kind == RecordKind::Names;
  }

  RecordKind kind;
  RecordFormat format;
  int64_t headerLines = 0;
};

struct KeyedRecord {
  TensorString key, value;
};

/// What one piece of file work has read.
struct Chunk {
  std::deque<KeyedRecord> records;
  bool endsFile = false;
  /// What came after the records.
  Status failure;
};

/// One file as it is read. Its calls block.
class OpenFile {
public:
  static Result<std::shared_ptr<OpenFile>> open(const Values &item,
                                                const ReaderSettings &settings) {
    if (item.front().size() != 1)
      return invalidArgument("an item of the queue must be one file name, but holds ",
                             item.front().size());
    auto file = std::make_shared<OpenFile>();
    file->name = item.front().values<TensorString>().front();
    file->kind = settings.kind;
    std::string path(file->name);
    if (settings.kind == RecordKind::WholeFiles) {
      DTF_ASSIGN(file->whole, readWholeFile(path));
    } else if (settings.kind == RecordKind::Names) {
      file->whole = file->name;
    } else {
      DTF_ASSIGN(file->records, RecordReader::open(path, settings.format));
    }
    for (int64_t line = 0; file->records && line < settings.headerLines; ++line) {
      DTF_ASSIGN(std::optional<std::string_view> header, file->records->next());
      if (!header)
        break;
    }
    return file;
  }

  Chunk read(size_t leastRecords) {
    Chunk chunk;
    chunk.failure = orOutOfMemory([&] { return readInto(chunk, leastRecords); });
    return chunk;
  }

private:
  Status readInto(Chunk &chunk, size_t leastRecords) {
    if (!records) {
      chunk.records.push_back({name, std::move(whole)});
      chunk.endsFile = true;
      return {};
    }
    for (size_t bytes = 0; bytes < kAheadBytes || chunk.records.size() < leastRecords;) {
      RecordReader::Position before = records->position();
      DTF_ASSIGN(std::optional<std::string_view> record, records->next());
      chunk.endsFile = !record;
      if (!record)
        break;
      // As in TensorFlow, lines count from 1 and records from 0.
      uint64_t number = kind == RecordKind::TfRecords
                            ? before.offset
                            : before.records + (kind == RecordKind::Lines ? 1 : 0);
      chunk.records.push_back({name + ":" + std::to_string(number).c_str(), TensorString(*record)});
      bytes += sizeof(KeyedRecord) + name.size() + record->size();
    }
    return {};
  }

  TensorString name, whole;
  RecordKind kind = RecordKind::Names;
  std::unique_ptr<RecordReader> records;
};

/// Reads are served in the order in which they came. When the first needs more than is at hand,
/// file work goes out in its name, and the read stays until that is back.
class FileReader : public SharedResource, public std::enable_shared_from_this<FileReader> {
public:
  FileReader(std::string name, std::string declaration, ReaderSettings settings)
      : SharedResource(std::move(name), std::move(declaration)), settings(std::move(settings)) {}

  void read(const Call &call, size_t count) {
    std::scoped_lock lock(mutex);
    reads.push_back({call, count});
  }

  std::array<int64_t, 2> recordsAndFiles() {
    std::scoped_lock lock(mutex);
    return {numRecords, numFiles};
  }

private:
  struct Read {
    Call call;
    size_t count;
    /// Why it got no file.
    Status failure;
  };

  int64_t size() const override { return numRecords; }

  Report contents() const override {
    return {strCat("after ", numRecords, " records and ", numFiles, " files")};
  }

  void listWaiters(std::vector<Call> &calls) const override {
    for (const Read &waiter : reads)
      calls.push_back(waiter.call);
  }

  void clear() override {
    file = nullptr;
    ahead = {};
    numRecords = numFiles = 0;
  }

  void progress(Outcomes &outcomes) override {
    for (auto waiter = reads.begin() + (isBusy ? 1 : 0); waiter != reads.end();) {
      bool ends = waiter->call.step().hasFailed() || !waiter->failure.ok();
      if (ends)
        outcomes.emplace_back(waiter->call, waiter->failure);
      waiter = ends ? reads.erase(waiter) : waiter + 1;
    }
    while (!isBusy && !reads.empty()) {
      const Read &first = reads.front();
      size_t count = std::min(first.count, ahead.records.size());
      bool isShort = count < first.count;
      if (!isShort || (count > 0 && (ahead.endsFile || !ahead.failure.ok()))) {
        outcomes.emplace_back(first.call, deliver(first.call, count));
        reads.pop_front();
      } else if (!ahead.failure.ok()) {
        outcomes.emplace_back(first.call, ahead.failure);
        reads.pop_front();
      } else if (!ahead.endsFile) {
        sendForMore(first.call, first.count - count);
      }
      if (ahead.endsFile && ahead.records.empty() && (isShort || settings.hasOneRecordPerFile())) {
        file = nullptr;
        ahead.endsFile = false;
        ++numFiles;
      }
    }
  }

  Status deliver(const Call &call, size_t count) {
    for (size_t i : {0, 1})
      DTF_TRY(call.allocateOutput(i, Shape(call.outputType(i).dims.size(), count)));
    for (size_t i = 0; i < count; ++i, ahead.records.pop_front()) {
      call.output(0).values<TensorString>()[i] = std::move(ahead.records.front().key);
      call.output(1).values<TensorString>()[i] = std::move(ahead.records.front().value);
    }
    numRecords += static_cast<int64_t>(count);
    return {};
  }

  void sendForMore(const Call &call, size_t count) {
    call.step().pool().scheduleFileWork([self = shared_from_this(), current = file, call, count] {
      if (current)
        return self->readAhead(current, count);
      takeFromQueue(call, 1,
                    [self, count](const Result<Values> &item) { self->begin(item, count); });
    });
    isBusy = true;
  }

  void begin(const Result<Values> &item, size_t count) {
    Result<std::shared_ptr<OpenFile>> opened =
        item.ok() ? orOutOfMemory([&] { return OpenFile::open(*item, settings); }) : item.status();
    std::unique_lock lock(mutex);
    if (opened.ok()) {
      file = *opened;
      lock.unlock();
      return readAhead(*opened, count);
    }
    reads.front().failure = opened.status();
    isBusy = false;
    lock.unlock();
    wake();
  }

  void readAhead(const std::shared_ptr<OpenFile> &from, size_t count) {
    Chunk chunk = from->read(count);
    {
      std::scoped_lock lock(mutex);
      // The reader may have been cleared meanwhile.
      if (file == from) {
        std::move(ahead.records.rbegin(), ahead.records.rend(), std::front_inserter(chunk.records));
        ahead = std::move(chunk);
      }
      isBusy = false;
    }
    wake();
  }

  const ReaderSettings settings;
  std::deque<Read> reads;
  bool isBusy = false;
  std::shared_ptr<OpenFile> file;
  Chunk ahead;
  int64_t numRecords = 0, numFiles = 0;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::RecordReader &attributes) {
  constexpr std::array kindNames{"lines", "records of a fixed length", "TFRecords", "whole files",
                                 "names"};
  ReaderSettings settings{attributes.kind};
  RecordFormat &format = settings.format;
  DTF_ASSIGN(format.compression, parseCompression(attributes.compression));
  std::string declaration = strCat("a reader of ", kindNames[static_cast<size_t>(attributes.kind)]);
  if (attributes.kind == RecordKind::FixedLength) {
    // With a hop, bytes that are left over are no error, which is how TensorFlow's reader has it.
    format = {RecordFormat::Kind::FixedLength,
              format.compression,
              attributes.header,
              attributes.length,
              attributes.footer,
              attributes.hop > 0 ? attributes.hop : attributes.length};
    declaration += strCat(" of ", format.recordBytes, " in every ", format.hopBytes,
                          " bytes, with a footer of ", format.footerBytes);
  } else if (attributes.kind == RecordKind::TfRecords) {
    format.kind = RecordFormat::Kind::TfRecords;
  } else {
    settings.headerLines = attributes.header;
  }
  if (attributes.header > 0)
    declaration += strCat(" after a header of ", attributes.header);
  if (!attributes.compression.empty())
    declaration += " in " + attributes.compression;
  return declareShared<FileReader>(setup, attributes, declaration, settings);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ReaderRead &) {
  return makeWaitingKernel([](const Call &call) {
    int64_t count = call.numInputs() > 2 ? call.input(2).integerAt(0) : 1;
    if (count < 0)
      return invalidArgument("cannot read ", count, " records");
    sharedInput<FileReader>(call).read(call, count);
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ReaderProgress &) {
  return makeKernel(Effort::Constant, [](const Call &call) -> Status {
    std::array<int64_t, 2> counts = sharedInput<FileReader>(call).recordsAndFiles();
    for (size_t i : {0, 1}) {
      DTF_TRY(call.allocateOutput(i, {}));
      call.output(i).values<int64_t>()[0] = counts[i];
    }
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Clear &) {
  return makeKernel(Effort::Constant, [](const Call &call) {
    sharedInput<SharedResource>(call).reset();
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::CountUpTo &attributes) {
  return makeKernel(Effort::Constant, [limit = attributes.limit](const Call &call) -> Status {
    auto &variable = call.input(0).object<Variable>();
    std::scoped_lock lock(variable.mutex);
    DTF_TRY(variable.checkHolds(call.outputType(0)));
    int64_t before = variable.value.integerAt(0);
    if (before >= limit)
      return Status(StatusCode::OutOfRange, "'", variable.name, "' has reached its limit of ",
                    limit);
    DTF_ASSIGN(Tensor after, Tensor::allocate(variable.value.type(), {}));
    if (after.type() == ElementType::I32)
      after.values<int32_t>()[0] = static_cast<int32_t>(before + 1);
    else
      after.values<int64_t>()[0] = before + 1;
    call.output(0) = std::exchange(variable.value, after);
    ++variable.version;
    return {};
  });
}

} // namespace dtf
