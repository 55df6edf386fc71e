// Checkpoints in TensorFlow's tensor bundle format: PREFIX.index, and PREFIX.data-I-of-N.

#ifndef DTF_FORMATS_CHECKPOINT_H
#define DTF_FORMATS_CHECKPOINT_H

#include "dtf/Support/LargeFiles.h"
#include "dtf/Support/Tensor.h"

#include <map>

namespace dtf {

namespace logs {
class CheckpointEntry;
} // namespace logs

struct SavedTensor {
  std::string name;
  Tensor value;
  /// Empty for a whole tensor. Otherwise the whole's shape, and then the value's start and length
  /// along each axis, with `-` for all of it: "10 4 5,5:-".
  std::string part;
};

/// A checkpoint that is open for reading.
class Checkpoint {
public:
  static Result<Checkpoint> open(const std::string &prefix);

  const std::string &prefix() const { return path; }
  /// Changes with any tensor.
  uint64_t fingerprint() const;
  std::vector<std::string> names() const;
  bool contains(const std::string &name) const { return !name.empty() && index.contains(name); }
  Result<TensorType> typeOf(const std::string &name) const;
  /// Reads a tensor or a part of one, however it was divided, and checks its checksums.
  Result<Tensor> read(const std::string &name, const std::string &part = "") const;

private:
  Status findEntry(const std::string &key, logs::CheckpointEntry &entry) const;
  Result<Tensor> readData(const logs::CheckpointEntry &entry) const;

  std::string path;
  int numShards = 0;
  std::map<std::string, std::string> index;
};

/// The index is written last, so a reader finds all of the checkpoint or none.
Status writeCheckpoint(const std::string &prefix, const std::vector<SavedTensor> &tensors);

/// Moves the data of `sources` under `prefix`, and gives it one index.
Status mergeCheckpoints(const std::vector<std::string> &sources, const std::string &prefix);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINT_H
