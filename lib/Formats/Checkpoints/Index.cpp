#include "Index.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"
#include "dtf/Support/LargeFiles.h"
#include "dtf/tensorflow_logs.pb.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <iomanip>

namespace dtf {
namespace {

constexpr int kFormatVersion = 1;

struct TableSource : leveldb::RandomAccessFile {
  explicit TableSource(std::string_view bytes) : bytes(bytes) {}
  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice *result,
                       char *) const override {
    std::string_view piece = bytes.substr(std::min<uint64_t>(offset, bytes.size()), count);
    *result = {piece.data(), piece.size()};
    return {};
  }
  std::string_view bytes;
};

struct TableSink : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice &data) override {
    bytes.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }
  std::string bytes;
};

/// No checksum covers the footer, and LevelDB allocates whatever the footer says.
bool hasSoundFooter(std::string_view bytes) {
  constexpr int footerBytes = 48;
  if (bytes.size() < footerBytes)
    return false;
  google::protobuf::io::CodedInputStream footer(
      reinterpret_cast<const uint8_t *>(bytes.end() - footerBytes), footerBytes);
  // The offsets and the sizes of two blocks.
  for (int field = 0; field < 4; ++field)
    if (uint64_t value = 0; !footer.ReadVarint64(&value) || value > bytes.size())
      return false;
  return true;
}

} // namespace

Result<CheckpointIndex> decodeIndex(std::string_view bytes) {
  auto damaged = [](const std::string &why) {
    return Status(StatusCode::DataLoss, "the checkpoint's index is damaged: ", why);
  };
  if (!hasSoundFooter(bytes))
    return damaged("it is cut short, or its end is wrong");
  TableSource source(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table *opened = nullptr;
  if (leveldb::Status status = leveldb::Table::Open(options, &source, bytes.size(), &opened);
      !status.ok())
    return damaged(status.ToString());
  std::unique_ptr<leveldb::Table> table(opened);

  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
  CheckpointIndex index;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next())
    index[entry->key().ToString()] = entry->value().ToString();
  if (!entry->status().ok())
    return damaged(entry->status().ToString());
  return index;
}

std::string encodeIndex(const CheckpointIndex &index) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  TableSink sink;
  leveldb::TableBuilder builder(options, &sink);
  for (const auto &[key, value] : index)
    builder.Add(key, value);
  std::ignore = builder.Finish();
  return std::move(sink.bytes);
}

Result<IndexFile> IndexFile::read(const std::string &prefix) {
  std::string path = prefix + ".index";
  DTF_ASSIGN(std::string bytes, readFile(path));
  DTF_ASSIGN(CheckpointIndex index, decodeIndex(bytes).within(path));
  logs::CheckpointHeader header;
  if (!header.ParseFromString(index[""]) || header.num_shards() < 1)
    return Status(StatusCode::DataLoss, path,
                  " is not a checkpoint's index, since it has no header");
  if (header.is_big_endian() || header.version().min_consumer() > kFormatVersion)
    return Status(StatusCode::Unimplemented, path,
                  header.is_big_endian() ? " is from a big-endian machine" : " has a later format");
  index.erase("");
  const logs::CheckpointNotes &notes = header.notes();
  return IndexFile{std::move(index),
                   header.num_shards(),
                   {notes.lineage(),
                    notes.serial(),
                    notes.generation(),
                    notes.origin(),
                    notes.origin_path(),
                    {notes.unnamed_state().begin(), notes.unnamed_state().end()}}};
}

std::string IndexFile::encode() && {
  logs::CheckpointHeader header;
  header.set_num_shards(numShards);
  header.mutable_version()->set_producer(kFormatVersion);
  if (notes.lineage != 0) {
    logs::CheckpointNotes &encoded = *header.mutable_notes();
    encoded.set_lineage(notes.lineage);
    encoded.set_serial(notes.serial);
    encoded.set_generation(notes.generation);
    encoded.set_origin(notes.origin);
    encoded.set_origin_path(notes.originPath);
    encoded.mutable_unnamed_state()->Add(notes.unnamedState.begin(), notes.unnamedState.end());
  }
  entries[""] = header.SerializeAsString();
  return encodeIndex(entries);
}

uint64_t fingerprintOf(const CheckpointIndex &index) {
  uint64_t start = 0;
  sha256(encodeIndex(index)).copy(reinterpret_cast<char *>(&start), sizeof(start));
  return start;
}

std::string shardPath(const std::string &prefix, int shard, int numShards) {
  return strCat(prefix, ".data-", std::setfill('0'), std::setw(5), shard, "-of-", std::setw(5),
                numShards);
}

} // namespace dtf
