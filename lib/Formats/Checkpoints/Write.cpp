#include "dtf/Formats/Checkpoint.h"

#include "../Crc32c.h"
#include "Index.h"
#include "Strings.h"
#include "dtf/Formats/Part.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Support/Files.h"

#include <filesystem>

namespace dtf {

namespace fs = std::filesystem;

static logs::CheckpointEntry entryFor(ElementType element, const Shape &shape) {
  logs::CheckpointEntry entry;
  entry.set_data_type(toDataType(element));
  logs::Shape &encoded = *entry.mutable_shape();
  for (int64_t size : shape)
    encoded.add_dim()->set_size(size);
  return entry;
}

/// Two entries of one name must both be lists of slices, and then become one.
static Status addEntry(CheckpointIndex &index, const std::string &key,
                       logs::CheckpointEntry entry) {
  auto [known, isNew] = index.try_emplace(key);
  logs::CheckpointEntry earlier;
  earlier.ParseFromString(known->second);
  if (!isNew && (earlier.slices().empty() || entry.slices().empty() ||
                 earlier.data_type() != entry.data_type() ||
                 earlier.shape().SerializeAsString() != entry.shape().SerializeAsString()))
    return invalidArgument("it is saved twice");
  entry.mutable_slices()->MergeFrom(earlier.slices());
  known->second = entry.SerializeAsString();
  return {};
}

Result<CheckpointWriter> CheckpointWriter::create(const std::string &prefix) {
  DTF_TRY(createFolder(fs::path(prefix).parent_path()));
  DTF_ASSIGN(OutputFile data, OutputFile::create(shardPath(prefix, 0, 1)));
  return CheckpointWriter(prefix, std::move(data));
}

Status CheckpointWriter::list(const std::string &name, const std::string &part,
                              const TensorType &type, uint64_t offset, uint32_t crc) {
  std::string key = name;
  if (!part.empty()) {
    DTF_ASSIGN(Part box, Part::parse(part));
    if (box.shape() != type.dims)
      return invalidArgument("its shape ", formatShape(type.dims), " is not that of the part '",
                             part, "'");
    logs::CheckpointEntry whole = entryFor(type.element, box.whole);
    *whole.add_slices() = box.slice();
    DTF_TRY(addEntry(index, name, whole));
    key = box.keyFor(name);
  }
  logs::CheckpointEntry entry = entryFor(type.element, type.dims);
  entry.set_offset(static_cast<int64_t>(offset));
  entry.set_size(static_cast<int64_t>(data.size() - offset));
  entry.set_masked_crc(maskCrc(crc));
  return addEntry(index, key, entry);
}

Status CheckpointWriter::add(const SavedTensor &tensor) {
  const Tensor &value = tensor.value;
  if (tensor.name.empty() || toDataType(value.type()) == 0)
    return invalidArgument("cannot save '", tensor.name,
                           "': a checkpoint holds only named tensors of numbers or strings");
  if (isPlain(value.type()))
    return add(tensor.name, tensor.part, value.tensorType(), [&](int64_t) { return value; });
  uint64_t offset = data.size();
  uint32_t crc = 0;
  DTF_TRY(data.append(encodeSavedStrings(value, crc)));
  return list(tensor.name, tensor.part, value.tensorType(), offset, crc)
      .within("cannot save '", tensor.name, "'");
}

Status CheckpointWriter::add(const std::string &name, const std::string &part,
                             const TensorType &type,
                             const std::function<Result<Tensor>(int64_t)> &chunkAt) {
  uint64_t offset = data.size();
  uint32_t crc = 0;
  for (int64_t done = 0, size = product(type.dims); done < size;) {
    DTF_ASSIGN(Tensor chunk, chunkAt(done));
    if (chunk.type() != type.element || chunk.size() == 0 || chunk.size() > size - done)
      return invalidArgument("cannot save '", name, "': its elements are not a ", type.str());
    crc = crc32c(chunk.bytes(), crc);
    DTF_TRY(data.append(chunk.bytes()));
    done += chunk.size();
  }
  return list(name, part, type, offset, crc).within("cannot save '", name, "'");
}

Status CheckpointWriter::copy(const Checkpoint &source, const std::string &name) {
  auto lost = [](const Status &cause) { return Status(StatusCode::DataLoss, cause.message()); };
  auto pieces = source.piecesOf(name);
  if (!pieces.ok())
    return lost(pieces.status());
  CheckpointIndex copied{{name, source.index.at(name)}};
  for (auto &[key, entry] : *pieces) {
    Status checked = source.checkPiece(key, entry);
    Result<InputFile> file = source.openData(entry);
    if (!checked.ok() || !file.ok())
      return lost(checked.ok() ? file.status() : checked);
    auto offset = static_cast<int64_t>(data.size());
    std::string bytes;
    for (int64_t done = 0; done < entry.size(); done += std::ssize(bytes)) {
      bytes.resize(std::min(kChunkBytes, entry.size() - done));
      if (Status read = file->read(entry.offset() + done, bytes.data(), bytes.size()); !read.ok())
        return lost(read);
      DTF_TRY(data.append(bytes));
    }
    entry.set_shard(0);
    entry.set_offset(offset);
    copied[key] = entry.SerializeAsString();
  }
  index.merge(copied);
  return {};
}

uint64_t CheckpointWriter::fingerprint() const { return fingerprintOf(index); }

Status CheckpointWriter::commit(const CheckpointNotes &notes) {
  // So data without an index always has a partial one beside it, which shows that a crash left it.
  DTF_ASSIGN(OutputFile file, OutputFile::create(prefix + ".index"));
  DTF_TRY(file.append(IndexFile{std::move(index), 1, notes}.encode()));
  DTF_TRY(data.commit());
  return file.commit();
}

Status writeCheckpoint(const std::string &prefix, const std::vector<SavedTensor> &tensors) {
  DTF_ASSIGN(CheckpointWriter writer, CheckpointWriter::create(prefix));
  for (const SavedTensor &saved : tensors)
    DTF_TRY(writer.add(saved));
  return writer.commit();
}

Status mergeCheckpoints(const std::vector<std::string> &sources, const std::string &prefix) {
  CheckpointIndex merged;
  std::vector<std::string> shards;
  for (const std::string &source : sources) {
    DTF_ASSIGN(IndexFile opened, IndexFile::read(source));
    const auto &[index, numShards, notes] = opened;
    for (const auto &[key, encoded] : index) {
      logs::CheckpointEntry entry;
      if (!entry.ParseFromString(encoded))
        return Status(StatusCode::DataLoss, "the index of ", source, " is damaged");
      entry.set_shard(entry.slices().empty() ? static_cast<int>(entry.shard() + shards.size()) : 0);
      DTF_TRY(addEntry(merged, key, entry).within("cannot merge '", key, "'"));
    }
    for (int shard = 0; shard < numShards; ++shard) {
      shards.push_back(shardPath(source, shard, numShards));
      DTF_TRY(InputFile::open(shards.back()).status());
    }
  }

  DTF_TRY(createFolder(fs::path(prefix).parent_path()));
  auto count = static_cast<int>(shards.size());
  for (int shard = 0; shard < count; ++shard)
    if (std::rename(shards[shard].c_str(), shardPath(prefix, shard, count).c_str()) != 0)
      return fileFailure("move", shards[shard]);
  DTF_TRY(commitFile(prefix + ".index", IndexFile{std::move(merged), std::max(count, 1)}.encode()));
  for (const std::string &source : sources) {
    if (source == prefix)
      continue;
    // The folder goes only if it is empty now.
    std::error_code ignored;
    fs::remove(source + ".index", ignored);
    fs::remove(fs::path(source).parent_path(), ignored);
  }
  return {};
}

} // namespace dtf
