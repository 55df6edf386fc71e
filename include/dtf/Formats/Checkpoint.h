// Checkpoints in TensorFlow's tensor bundle format: PREFIX.index, and PREFIX.data-I-of-N.

#ifndef DTF_FORMATS_CHECKPOINT_H
#define DTF_FORMATS_CHECKPOINT_H

#include "dtf/Support/LargeFiles.h"
#include "dtf/Support/Tensor.h"

#include <functional>
#include <map>
#include <set>

namespace dtf {

namespace logs {
class CheckpointEntry;
} // namespace logs

struct Part;

/// A tensor larger than this is read and written in stretches of this size.
constexpr int64_t kStretchBytes = int64_t{4} << 20;

struct SavedTensor {
  std::string name;
  Tensor value;
  /// Empty for a whole tensor. Otherwise the whole's shape, and then the value's start and length
  /// along each axis, with `-` for all of it: "10 4 5,5:-".
  std::string part;
};

/// A checkpoint that is open for reading, by one thread at a time.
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

  /// Finds every fault that `read` would, in little memory, and returns what it would give.
  Result<TensorType> check(const std::string &name, const std::string &part = "") const;
  /// Reads `count` elements, from number `first` on, of numbers that have been checked.
  Result<Tensor> readStretch(const std::string &name, const std::string &part, int64_t first,
                             int64_t count) const;

private:
  /// The stored pieces that make up a part of a tensor.
  struct Cover;

  Result<Cover> findCover(const std::string &name, const std::string &part) const;
  Result<InputFile> openData(const logs::CheckpointEntry &entry) const;
  Status checkData(const logs::CheckpointEntry &entry) const;
  Status findEntry(const std::string &key, logs::CheckpointEntry &entry) const;
  Result<Tensor> readData(const logs::CheckpointEntry &entry) const;

  std::string path;
  int numShards = 0;
  std::map<std::string, std::string> index;
  /// The entries that `check` has been through, so that parts of one tensor take one pass.
  mutable std::set<std::string> checked;
};

/// Writes a checkpoint tensor by tensor. What is not committed is removed.
class CheckpointWriter {
public:
  static Result<CheckpointWriter> create(const std::string &prefix);

  Status add(const SavedTensor &tensor);
  /// `stretchAt` gives the next of the numbers, as a vector, given how many have come.
  Status add(const std::string &name, const std::string &part, const TensorType &type,
             const std::function<Result<Tensor>(int64_t)> &stretchAt);
  /// The index is written last, so a reader finds all of the checkpoint or none.
  Status commit();

private:
  CheckpointWriter(std::string prefix, OutputFile data)
      : prefix(std::move(prefix)), data(std::move(data)) {}

  /// Lists what has been appended since `offset`.
  Status list(const std::string &name, const std::string &part, const TensorType &type,
              uint64_t offset, uint32_t crc);

  std::string prefix;
  OutputFile data;
  std::map<std::string, std::string> index;
};

Status writeCheckpoint(const std::string &prefix, const std::vector<SavedTensor> &tensors);

/// Moves the data of `sources` under `prefix`, and gives it one index.
Status mergeCheckpoints(const std::vector<std::string> &sources, const std::string &prefix);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINT_H
