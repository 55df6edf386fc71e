// A checkpoint's index is a LevelDB table.

#ifndef DTF_FORMATS_CHECKPOINTS_INDEX_H
#define DTF_FORMATS_CHECKPOINTS_INDEX_H

#include "dtf/Formats/Checkpoint.h"

namespace dtf {

using CheckpointIndex = std::map<std::string, std::string>;

Result<CheckpointIndex> decodeIndex(std::string_view bytes);
std::string encodeIndex(const CheckpointIndex &index);

/// The contents of PREFIX.index.
struct IndexFile {
  static Result<IndexFile> read(const std::string &prefix);
  std::string encode() &&;

  CheckpointIndex entries;
  int numShards = 1;
  CheckpointNotes notes;
};

uint64_t fingerprintOf(const CheckpointIndex &index);

std::string shardPath(const std::string &prefix, int shard, int numShards);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTS_INDEX_H
