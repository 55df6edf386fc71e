// A checkpoint's index is a LevelDB table.

#ifndef DTF_FORMATS_CHECKPOINTS_INDEX_H
#define DTF_FORMATS_CHECKPOINTS_INDEX_H

#include "dtf/Support/Status.h"

#include <map>

namespace dtf {

using CheckpointIndex = std::map<std::string, std::string>;

Result<CheckpointIndex> decodeIndex(std::string_view bytes);
std::string encodeIndex(const CheckpointIndex &index);

/// Reads PREFIX.index, and returns it with the number of shards.
Result<std::pair<CheckpointIndex, int>> readIndex(const std::string &prefix);
/// Adds the header.
Status writeIndex(const std::string &prefix, CheckpointIndex index, int numShards);

std::string shardPath(const std::string &prefix, int shard, int numShards);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTS_INDEX_H
