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

/// A tensor larger than this is read and written in chunks of this size.
constexpr int64_t kChunkBytes = int64_t{4} << 20;

struct SavedTensor {
  std::string name;
  Tensor value;
  /// Empty for a whole tensor. Otherwise the whole's shape, and then the value's start and length
  /// along each axis, with `-` for all of it: "10 4 5,5:-".
  std::string part;
};

/// Where a job's checkpoint comes from. They are in the index's header, so that two checkpoints of
/// the same state have the same tensors. All are zero or empty if no job wrote them.
struct CheckpointNotes {
  /// The same for all checkpoints of a folder that follow from each other, which `serial` counts.
  uint64_t lineage = 0, serial = 0;
  /// That of the job's state, as control.proto has it.
  uint64_t generation = 0;
  /// The fingerprint of the checkpoint that the job was told to start from, and the path by which.
  uint64_t origin = 0;
  std::string originPath;
  /// A serialised `proto::State` for each resource that the chief's program does not name.
  std::vector<std::string> unnamedState;
};

/// A checkpoint that is open for reading, by one thread at a time.
class Checkpoint {
public:
  /// It may also be a bundle that has trained values.
  static Result<Checkpoint> open(const std::string &prefix);

  const std::string &prefix() const { return path; }
  const CheckpointNotes &notes() const { return remarks; }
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
  Result<Tensor> readChunk(const std::string &name, const std::string &part, int64_t first,
                           int64_t count) const;

  /// Reads all of it, and fails with `DataLoss` if anything is damaged or missing.
  Status verify() const;
  /// How many tensors hold a NaN or an infinity.
  Result<size_t> countNonFinite() const;

  /// An index of only these tensors, for data that begins at `offset`, which it moves past them.
  Result<std::string> excerptIndex(const std::set<std::string> &names, uint64_t &offset) const;
  /// Hands out that data, and fails with `DataLoss` if it is damaged.
  Status excerptData(const std::set<std::string> &names,
                     const std::function<Status(std::string_view)> &take) const;

private:
  friend class CheckpointWriter;

  /// The stored pieces that make up a part of a tensor.
  struct Cover;

  Result<Cover> findCover(const std::string &name, const std::string &part) const;
  Result<InputFile> openData(const logs::CheckpointEntry &entry) const;
  Status checkData(const logs::CheckpointEntry &entry) const;
  /// The entries that hold the data of a tensor, by their keys.
  Result<std::map<std::string, logs::CheckpointEntry>> piecesOf(const std::string &name) const;
  /// As `checkData`, once for each key. Of an element type that dtf lacks, it checks only the size.
  Status checkPiece(const std::string &key, const logs::CheckpointEntry &entry) const;
  Status findEntry(const std::string &key, logs::CheckpointEntry &entry) const;
  Result<Tensor> readData(const logs::CheckpointEntry &entry) const;

  std::string path;
  /// Zero for a bundle, which has the data itself.
  int numShards = 0;
  /// What the offsets in the index count from.
  uint64_t dataOffset = 0;
  CheckpointNotes remarks;
  std::map<std::string, std::string> index;
  /// The entries that `check` has been through, so that parts of one tensor take one pass.
  mutable std::set<std::string> checked;
};

/// Writes a checkpoint tensor by tensor. What is not committed is removed.
class CheckpointWriter {
public:
  static Result<CheckpointWriter> create(const std::string &prefix);

  Status add(const SavedTensor &tensor);
  /// `chunkAt` gives the next of the numbers, as a vector, given how many have come.
  Status add(const std::string &name, const std::string &part, const TensorType &type,
             const std::function<Result<Tensor>(int64_t)> &chunkAt);
  /// Copies a tensor of any type as it is. It fails with `DataLoss` if the fault is the source's.
  Status copy(const Checkpoint &source, const std::string &name);

  bool contains(const std::string &name) const { return index.contains(name); }
  /// What `Checkpoint::fingerprint` would give.
  uint64_t fingerprint() const;
  /// The index takes its name last, so a reader finds all of the checkpoint or none.
  Status commit(const CheckpointNotes &notes = {});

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
