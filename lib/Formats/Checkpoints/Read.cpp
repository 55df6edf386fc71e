#include "dtf/Formats/Checkpoint.h"

#include "../Crc32c.h"
#include "Index.h"
#include "Part.h"
#include "Strings.h"

#include "dtf/Formats/DataTypes.h"
#include "dtf/Support/Hash.h"

namespace dtf {

Result<Checkpoint> Checkpoint::open(const std::string &prefix) {
  Checkpoint checkpoint;
  checkpoint.path = prefix;
  DTF_ASSIGN(std::tie(checkpoint.index, checkpoint.numShards), readIndex(prefix));
  return checkpoint;
}

uint64_t Checkpoint::fingerprint() const {
  uint64_t start = 0;
  sha256(encodeIndex(index)).copy(reinterpret_cast<char *>(&start), sizeof(start));
  return start;
}

std::vector<std::string> Checkpoint::names() const {
  std::vector<std::string> all;
  // The keys of slices begin with a zero.
  for (const auto &[key, entry] : index)
    if (!key.starts_with('\0'))
      all.push_back(key);
  return all;
}

Status Checkpoint::findEntry(const std::string &key, logs::CheckpointEntry &entry) const {
  auto found = index.find(key);
  if (found == index.end() && !key.starts_with('\0'))
    return Status(StatusCode::NotFound, "it is not in the checkpoint", suggestNames(key, names()));
  if (found == index.end() || !entry.ParseFromString(found->second))
    return Status(StatusCode::DataLoss, "its entry in the index is damaged");
  return {};
}

static Result<TensorType> typeIn(const logs::CheckpointEntry &entry) {
  std::optional<ElementType> element = fromDataType(entry.data_type());
  if (!element)
    return Status(StatusCode::Unimplemented, "TensorFlow's element type ", entry.data_type(),
                  " is not supported");
  TensorType type{*element};
  for (const logs::Shape::Dim &dim : entry.shape().dim())
    type.dims.push_back(dim.size());
  if (!checkedProduct(type.dims))
    return Status(StatusCode::DataLoss, "it cannot have the shape [", strJoin(type.dims), "]");
  return type;
}

Result<TensorType> Checkpoint::typeOf(const std::string &name) const {
  logs::CheckpointEntry entry;
  DTF_TRY(findEntry(name, entry));
  return typeIn(entry);
}

Result<Tensor> Checkpoint::readData(const logs::CheckpointEntry &entry) const {
  DTF_ASSIGN(TensorType type, typeIn(entry));
  DTF_ASSIGN(InputFile file, InputFile::open(shardPath(path, entry.shard(), numShards)));
  auto offset = static_cast<uint64_t>(entry.offset());
  auto size = static_cast<uint64_t>(entry.size());
  if (size > file.size() || offset > file.size() - size)
    return Status(StatusCode::DataLoss, "'", file.path(), "' is cut short");

  Tensor value;
  uint32_t crc = 0;
  if (type.element == ElementType::String) {
    std::string bytes(size, '\0');
    DTF_TRY(file.read(offset, bytes.data(), size));
    DTF_ASSIGN(value, decodeSavedStrings(bytes, type.dims, crc));
  } else if (product(type.dims) * sizeOf(type.element) == size) {
    DTF_ASSIGN(value, Tensor::allocate(type.element, type.dims));
    DTF_TRY(file.read(offset, value.data(), size));
    crc = crc32c(value.bytes());
  } else {
    return Status(StatusCode::DataLoss, size, " bytes cannot hold ", type.str());
  }
  if (maskCrc(crc) != entry.masked_crc())
    return Status(StatusCode::DataLoss, "its data in '", file.path(),
                  "' is damaged: the checksum does not match");
  return value;
}

Result<Tensor> Checkpoint::read(const std::string &name, const std::string &part) const {
  logs::CheckpointEntry entry;
  DTF_TRY(findEntry(name, entry));
  if (part.empty() && entry.slices().empty())
    return readData(entry);

  DTF_ASSIGN(TensorType type, typeIn(entry));
  DTF_ASSIGN(Part wanted, part.empty() ? Part::allOf(type.dims) : Part::parse(part));
  if (wanted.whole != type.dims)
    return invalidArgument("the checkpoint has ", type.str(), ", but the program takes a part of ",
                           formatShape(wanted.whole));

  std::vector<std::pair<Part, Tensor>> pieces;
  if (entry.slices().empty()) {
    DTF_ASSIGN(Tensor whole, readData(entry));
    pieces.emplace_back(Part::allOf(type.dims), whole);
  }
  for (const logs::Slice &slice : entry.slices()) {
    DTF_ASSIGN(Part stored, Part::of(slice, type.dims));
    if (overlapOf(stored, wanted) == 0)
      continue;
    logs::CheckpointEntry own;
    DTF_TRY(findEntry(stored.keyFor(name), own));
    DTF_ASSIGN(Tensor value, readData(own));
    auto collides = [&](const auto &piece) { return overlapOf(piece.first, stored) > 0; };
    if (value.type() != type.element || value.shape() != stored.shape() ||
        std::ranges::any_of(pieces, collides))
      return Status(StatusCode::DataLoss, "its slices do not fit together");
    pieces.emplace_back(stored, value);
  }

  int64_t covered = 0;
  for (const auto &[stored, value] : pieces)
    covered += overlapOf(stored, wanted);
  if (covered != product(wanted.shape()))
    return Status(StatusCode::NotFound, "the checkpoint has only ", covered, " of its ",
                  product(wanted.shape()), " elements");
  DTF_ASSIGN(Tensor result, Tensor::allocate(type.element, wanted.shape()));
  for (const auto &[stored, value] : pieces)
    copyOverlap(value, stored, result, wanted);
  return result;
}

} // namespace dtf
