#include "dtf/Formats/Checkpoint.h"

#include "../Crc32c.h"
#include "Index.h"
#include "Strings.h"
#include "dtf/Formats/Part.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/DataTypes.h"

#include <ranges>

namespace dtf {

Result<Checkpoint> Checkpoint::open(const std::string &prefix) {
  Checkpoint checkpoint;
  checkpoint.path = prefix;
  if (isBundleFile(prefix)) {
    DTF_ASSIGN(OpenBundle bundle, OpenBundle::open(prefix));
    if (bundle.program.checkpoint_index().empty())
      return Status(StatusCode::NotFound, "the bundle '", prefix,
                    "' has no trained values; dtf-compile --restore adds them");
    DTF_ASSIGN(checkpoint.index, decodeIndex(bundle.program.checkpoint_index()).within(prefix));
    checkpoint.dataOffset = bundle.weightsOffset;
    return checkpoint;
  }
  DTF_ASSIGN(IndexFile file, IndexFile::read(prefix));
  checkpoint.index = std::move(file.entries);
  checkpoint.numShards = file.numShards;
  checkpoint.remarks = std::move(file.notes);
  return checkpoint;
}

uint64_t Checkpoint::fingerprint() const { return fingerprintOf(index); }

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
  entry.set_offset(static_cast<int64_t>(entry.offset() + dataOffset));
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

Result<InputFile> Checkpoint::openData(const logs::CheckpointEntry &entry) const {
  DTF_ASSIGN(InputFile file,
             InputFile::open(numShards == 0 ? path : shardPath(path, entry.shard(), numShards)));
  auto size = static_cast<uint64_t>(entry.size());
  if (size > file.size() ||
      std::cmp_greater(static_cast<uint64_t>(entry.offset()), file.size() - size))
    return Status(StatusCode::DataLoss, "'", file.path(), "' is cut short");
  if (!fromDataType(entry.data_type()))
    return file;
  DTF_ASSIGN(TensorType type, typeIn(entry));
  if (isPlain(type.element) && product(type.dims) * sizeOf(type.element) != size)
    return Status(StatusCode::DataLoss, size, " bytes cannot hold ", type.str());
  return file;
}

static Status compareChecksum(const logs::CheckpointEntry &entry, const InputFile &file,
                              uint32_t crc) {
  if (maskCrc(crc) == entry.masked_crc())
    return {};
  return Status(StatusCode::DataLoss, "its data in '", file.path(),
                "' is damaged: the checksum does not match");
}

Result<Tensor> Checkpoint::readData(const logs::CheckpointEntry &entry) const {
  DTF_ASSIGN(TensorType type, typeIn(entry));
  DTF_ASSIGN(InputFile file, openData(entry));
  Tensor value;
  uint32_t crc = 0;
  if (isPlain(type.element)) {
    DTF_ASSIGN(value, Tensor::allocate(type.element, type.dims));
    DTF_TRY(file.read(entry.offset(), value.data(), entry.size()));
    crc = crc32c(value.bytes());
  } else {
    std::string bytes(entry.size(), '\0');
    DTF_TRY(file.read(entry.offset(), bytes.data(), bytes.size()));
    DTF_ASSIGN(value, decodeSavedStrings(bytes, type.dims, crc));
  }
  DTF_TRY(compareChecksum(entry, file, crc));
  return value;
}

Status Checkpoint::checkData(const logs::CheckpointEntry &entry) const {
  DTF_ASSIGN(TensorType type, typeIn(entry));
  if (!isPlain(type.element))
    return readData(entry).status();
  DTF_ASSIGN(InputFile file, openData(entry));
  std::string bytes;
  uint32_t crc = 0;
  for (int64_t done = 0; done < entry.size(); done += std::ssize(bytes)) {
    bytes.resize(std::min(kChunkBytes, entry.size() - done));
    DTF_TRY(file.read(entry.offset() + done, bytes.data(), bytes.size()));
    crc = crc32c(bytes, crc);
  }
  return compareChecksum(entry, file, crc);
}

Status Checkpoint::checkPiece(const std::string &key, const logs::CheckpointEntry &entry) const {
  if (!checked.contains(key))
    DTF_TRY(fromDataType(entry.data_type()) ? checkData(entry) : openData(entry).status());
  checked.insert(key);
  return {};
}

Result<std::map<std::string, logs::CheckpointEntry>>
Checkpoint::piecesOf(const std::string &name) const {
  std::map<std::string, logs::CheckpointEntry> pieces;
  logs::CheckpointEntry entry;
  DTF_TRY(findEntry(name, entry));
  Shape whole;
  for (const logs::Shape::Dim &dim : entry.shape().dim())
    whole.push_back(dim.size());
  for (const logs::Slice &slice : entry.slices()) {
    DTF_ASSIGN(Part stored, Part::of(slice, whole));
    DTF_TRY(findEntry(stored.keyFor(name), pieces[stored.keyFor(name)]));
  }
  if (pieces.empty())
    pieces[name] = entry;
  return pieces;
}

Status Checkpoint::verify() const {
  for (const std::string &name : names()) {
    DTF_ASSIGN(auto pieces, piecesOf(name).within("'", name, "'"));
    for (const auto &[key, entry] : pieces) {
      Status status = checkPiece(key, entry);
      if (status.code() == StatusCode::NotFound)
        return Status(StatusCode::DataLoss, status.message());
      DTF_TRY(status.within("'", name, "'"));
    }
  }
  return {};
}

/// A NaN or an infinity has all the bits of its exponent set.
template <typename Bits>
static bool hasFullExponent(const Tensor &numbers, Bits exponent) {
  Bits found = 0;
  for (Bits bits : numbers.values<Bits>())
    found |= (bits & exponent) == exponent;
  return found != 0;
}

static bool hasNonFinite(const Tensor &numbers) {
  const ElementInfo &info = infoOf(numbers.type());
  uint64_t exponent = ((uint64_t{1} << info.exponentBits) - 1)
                      << ((info.blockBytes * 8) - 1 - info.exponentBits);
  if (info.blockBytes == 2)
    return hasFullExponent<uint16_t>(numbers, exponent);
  return info.blockBytes == 4 ? hasFullExponent<uint32_t>(numbers, exponent)
                              : hasFullExponent<uint64_t>(numbers, exponent);
}

Result<size_t> Checkpoint::countNonFinite() const {
  size_t count = 0;
  for (const std::string &name : names()) {
    DTF_ASSIGN(auto pieces, piecesOf(name));
    bool isFinite = true;
    for (const auto &[key, entry] : pieces) {
      ElementType element = fromDataType(entry.data_type()).value_or(ElementType::None);
      if (!isFloat(element))
        continue;
      DTF_ASSIGN(InputFile file, openData(entry));
      for (int64_t done = 0; isFinite && done < entry.size(); done += kChunkBytes) {
        int64_t bytes = std::min(kChunkBytes, entry.size() - done);
        DTF_ASSIGN(Tensor chunk,
                   Tensor::allocate(element, {bytes / static_cast<int64_t>(sizeOf(element))}));
        DTF_TRY(file.read(entry.offset() + done, chunk.data(), bytes));
        isFinite = !hasNonFinite(chunk);
      }
    }
    count += isFinite ? 0 : 1;
  }
  return count;
}

struct Checkpoint::Cover {
  ElementType element;
  Part wanted;
  std::vector<std::pair<Part, logs::CheckpointEntry>> pieces;
};

Result<Checkpoint::Cover> Checkpoint::findCover(const std::string &name,
                                                const std::string &part) const {
  logs::CheckpointEntry entry;
  DTF_TRY(findEntry(name, entry));
  DTF_ASSIGN(TensorType type, typeIn(entry));
  DTF_ASSIGN(Part wanted, part.empty() ? Part::allOf(type.dims) : Part::parse(part));
  if (wanted.whole != type.dims)
    return invalidArgument("the checkpoint has ", type.str(), ", but the program takes a part of ",
                           formatShape(wanted.whole));
  Cover cover{type.element, wanted};
  if (entry.slices().empty()) {
    cover.pieces.emplace_back(Part::allOf(type.dims), entry);
    return cover;
  }
  int64_t covered = 0;
  for (const logs::Slice &slice : entry.slices()) {
    DTF_ASSIGN(Part stored, Part::of(slice, type.dims));
    if (overlapOf(stored, wanted) == 0)
      continue;
    logs::CheckpointEntry own;
    DTF_TRY(findEntry(stored.keyFor(name), own));
    DTF_ASSIGN(TensorType held, typeIn(own));
    auto collides = [&](const auto &piece) { return overlapOf(piece.first, stored) > 0; };
    if (held.element != type.element || held.dims != stored.shape() ||
        std::ranges::any_of(cover.pieces, collides))
      return Status(StatusCode::DataLoss, "its slices do not fit together");
    cover.pieces.emplace_back(stored, own);
    covered += overlapOf(stored, wanted);
  }
  if (covered != product(wanted.shape()))
    return Status(StatusCode::NotFound, "the checkpoint has only ", covered, " of its ",
                  product(wanted.shape()), " elements");
  return cover;
}

Result<TensorType> Checkpoint::check(const std::string &name, const std::string &part) const {
  DTF_ASSIGN(Cover cover, findCover(name, part));
  for (const auto &[stored, entry] : cover.pieces)
    DTF_TRY(checkPiece(index.contains(stored.keyFor(name)) ? stored.keyFor(name) : name, entry));
  return TensorType{cover.element, cover.wanted.shape()};
}

Result<Tensor> Checkpoint::readChunk(const std::string &name, const std::string &part,
                                     int64_t first, int64_t count) const {
  DTF_ASSIGN(Cover cover, findCover(name, part));
  if (!isPlain(cover.element) || first < 0 || count > product(cover.wanted.shape()) - first)
    return invalidArgument("it has no ", count, " numbers from number ", first, " on");
  DTF_ASSIGN(Tensor chunk, Tensor::allocate(cover.element, {count}));
  size_t size = sizeOf(cover.element);
  for (const auto &[stored, entry] : cover.pieces) {
    DTF_ASSIGN(InputFile file, openData(entry));
    SharedRuns runs(stored, cover.wanted);
    auto all = std::views::iota(int64_t{0}, runs.count);
    auto endsBefore = [&](int64_t run) { return runs.startInTo(run) + runs.length <= first; };
    for (int64_t run = *std::ranges::partition_point(all, endsBefore);
         run < runs.count && runs.startInTo(run) < first + count; ++run) {
      int64_t start = runs.startInTo(run);
      int64_t begin = std::max(start, first);
      int64_t end = std::min(start + runs.length, first + count);
      DTF_TRY(file.read(entry.offset() + ((runs.startInFrom(run) + begin - start) * size),
                        chunk.data() + ((begin - first) * size), (end - begin) * size));
    }
  }
  return chunk;
}

Result<Tensor> Checkpoint::read(const std::string &name, const std::string &part) const {
  DTF_ASSIGN(Cover cover, findCover(name, part));
  Shape shape = cover.wanted.shape();
  if (cover.pieces.size() == 1 && cover.pieces.front().first.shape() == shape)
    return readData(cover.pieces.front().second);
  DTF_TRY(check(name, part).status());
  if (isPlain(cover.element)) {
    DTF_ASSIGN(Tensor all, readChunk(name, part, 0, product(shape)));
    return all.reshaped(shape);
  }
  DTF_ASSIGN(Tensor result, Tensor::allocate(cover.element, shape));
  for (const auto &[stored, entry] : cover.pieces) {
    DTF_ASSIGN(Tensor value, readData(entry));
    copyOverlap(value, stored, result, cover.wanted);
  }
  return result;
}

} // namespace dtf
