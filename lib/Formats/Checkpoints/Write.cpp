#include "dtf/Formats/Checkpoint.h"

#include "../Crc32c.h"
#include "Index.h"
#include "Part.h"
#include "Strings.h"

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

static Status addTensor(CheckpointIndex &index, OutputFile &data, const SavedTensor &saved) {
  const Tensor &value = saved.value;
  if (saved.name.empty() || toDataType(value.type()) == 0)
    return invalidArgument("a checkpoint holds only named tensors of numbers or strings");
  std::string key = saved.name;
  if (!saved.part.empty()) {
    DTF_ASSIGN(Part part, Part::parse(saved.part));
    if (part.shape() != value.shape())
      return invalidArgument("its shape ", formatShape(value.shape()), " is not that of the part '",
                             saved.part, "'");
    logs::CheckpointEntry whole = entryFor(value.type(), part.whole);
    *whole.add_slices() = part.slice();
    DTF_TRY(addEntry(index, saved.name, whole));
    key = part.keyFor(saved.name);
  }

  bool isPlainData = isPlain(value.type());
  uint32_t crc = isPlainData ? crc32c(value.bytes()) : 0;
  std::string strings = isPlainData ? "" : encodeSavedStrings(value, crc);
  std::string_view bytes = isPlainData ? value.bytes() : strings;
  logs::CheckpointEntry entry = entryFor(value.type(), value.shape());
  entry.set_offset(static_cast<int64_t>(data.size()));
  entry.set_size(std::ssize(bytes));
  entry.set_masked_crc(maskCrc(crc));
  DTF_TRY(addEntry(index, key, entry));
  return data.append(bytes);
}

Status writeCheckpoint(const std::string &prefix, const std::vector<SavedTensor> &tensors) {
  DTF_TRY(createFolder(fs::path(prefix).parent_path()));
  DTF_ASSIGN(OutputFile data, OutputFile::create(shardPath(prefix, 0, 1)));
  CheckpointIndex index;
  for (const SavedTensor &saved : tensors)
    DTF_TRY(addTensor(index, data, saved).within("cannot save '", saved.name, "'"));
  DTF_TRY(data.commit());
  return writeIndex(prefix, std::move(index), 1);
}

Status mergeCheckpoints(const std::vector<std::string> &sources, const std::string &prefix) {
  CheckpointIndex merged;
  std::vector<std::string> shards;
  for (const std::string &source : sources) {
    DTF_ASSIGN(auto opened, readIndex(source));
    const auto &[index, numShards] = opened;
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
  DTF_TRY(writeIndex(prefix, std::move(merged), std::max(count, 1)));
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
