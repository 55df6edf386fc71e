#include "WireReader.h"

#include "llvm/Support/LEB128.h"

#include <google/protobuf/wire_format_lite.h>

#include <random>

namespace dtf::import {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

/// A stand-in has 32 bytes, and so is a whole number of elements of any width.
static constexpr size_t kKeyBytes = 16, kStandInBytes = kKeyBytes + sizeof(ByteRange);
static constexpr uint64_t kWindowBytes = 16 << 10;
/// Among the walker's failures, that of a file which is not in the wire format.
static constexpr StatusCode kMalformed = StatusCode::OutOfRange;

static Status nestingError() {
  return invalidArgument("its messages nest deeper than the limit of ", kMaxMessageDepth);
}

static std::string varintOf(uint64_t value) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::encodeULEB128(value, stream);
  return bytes;
}

/// It first lists the outline's pieces, so one that is too large is refused before it is read.
class WireReader::Walker {
public:
  explicit Walker(const WireReader &reader) : reader(reader), source(reader.source) {}

  Result<std::string> outline(const Descriptor &type) {
    DTF_TRY(walk(type, source.size(), 0));
    std::string bytes(total, '\0');
    char *next = bytes.data();
    for (const Piece &piece : pieces) {
      next = llvm::copy(piece.written, next);
      DTF_TRY(source.read(piece.copied, next));
      next += piece.copied.size;
    }
    return bytes;
  }

private:
  /// Some new bytes, and then some of the file's.
  struct Piece {
    std::string written;
    ByteRange copied;
  };

  /// Takes the fields from `position` to `end`.
  Status walk(const Descriptor &type, uint64_t end, int depth) {
    if (depth > kMaxMessageDepth)
      return nestingError();
    int64_t openGroups = 0;
    while (position < end) {
      uint64_t start = position;
      DTF_ASSIGN(uint32_t tag, readVarint(end));
      Wire::WireType kind = Wire::GetTagWireType(tag);
      int number = Wire::GetTagFieldNumber(tag);
      DTF_ASSIGN(uint64_t length, readLength(kind, end));
      if (number == 0 || length > end - position)
        return Status(kMalformed);
      openGroups += (kind == Wire::WIRETYPE_START_GROUP) - (kind == Wire::WIRETYPE_END_GROUP);
      ByteRange value{position, length};
      if (kind != Wire::WIRETYPE_LENGTH_DELIMITED || length < reader.minBytes)
        copy(start, value);
      else if (const FieldDescriptor *field = type.FindFieldByNumber(number); field && !openGroups)
        DTF_TRY(takeLarge(*field, start, value, depth));
      position = value.offset + value.size;
      if (total > INT_MAX)
        return invalidArgument(
            "apart from its large tensors of numbers, a graph cannot be larger than 2 GiB");
    }
    return {};
  }

  Status takeLarge(const FieldDescriptor &field, uint64_t start, ByteRange value, int depth) {
    std::string tag = varintOf(Wire::MakeTag(field.number(), Wire::WIRETYPE_LENGTH_DELIMITED));
    if (llvm::is_contained(reader.bulkFields, &field)) {
      uint64_t width = field.type() == FieldDescriptor::TYPE_BYTES   ? 1
                       : field.type() == FieldDescriptor::TYPE_FLOAT ? sizeof(float)
                                                                     : sizeof(double);
      if (value.size % width != 0)
        return Status(kMalformed);
      pieces.push_back({tag + varintOf(kStandInBytes) + reader.key});
      pieces.back().written.append(reinterpret_cast<const char *>(&value), sizeof(value));
      total += pieces.back().written.size();
    } else if (field.message_type()) {
      uint64_t header = pieces.size(), before = total;
      pieces.emplace_back();
      DTF_TRY(walk(*field.message_type(), value.offset + value.size, depth + 1));
      pieces[header].written = tag + varintOf(total - before);
      total += pieces[header].written.size();
    } else if (field.is_packable() || field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      copy(start, value);
    }
    return {};
  }

  /// Keeps a field, whose tag is at `start`, as it is.
  void copy(uint64_t start, ByteRange value) {
    if (pieces.empty() || pieces.back().copied.offset + pieces.back().copied.size != start)
      pieces.push_back({"", {start, 0}});
    uint64_t size = value.offset + value.size - start;
    pieces.back().copied.size += size;
    total += size;
  }

  /// After a tag, it reads what varint there is, and says how many more bytes the field has.
  Result<uint64_t> readLength(Wire::WireType kind, uint64_t end) {
    switch (kind) {
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      return readVarint(end);
    case Wire::WIRETYPE_FIXED32:
      return sizeof(uint32_t);
    case Wire::WIRETYPE_FIXED64:
      return sizeof(uint64_t);
    case Wire::WIRETYPE_VARINT:
      DTF_TRY(readVarint(end).status());
      [[fallthrough]];
    case Wire::WIRETYPE_START_GROUP:
    case Wire::WIRETYPE_END_GROUP:
      return 0;
    }
    return Status(kMalformed);
  }

  Result<uint64_t> readVarint(uint64_t end) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && position < end; shift += 7) {
      if (position - windowStart >= window.size()) {
        windowStart = position;
        window.resize(std::min(kWindowBytes, source.size() - position));
        DTF_TRY(source.read({windowStart, window.size()}, window.data()));
      }
      uint64_t byte = static_cast<uint8_t>(window[position++ - windowStart]);
      value |= (byte & 127) << shift;
      if (byte < 128)
        return value;
    }
    return Status(kMalformed);
  }

  const WireReader &reader;
  const SourceFile &source;
  /// It only moves forward.
  uint64_t position = 0;
  /// The file's bytes from `windowStart` on.
  std::string window;
  uint64_t windowStart = 0;
  std::vector<Piece> pieces;
  /// Of all pieces.
  uint64_t total = 0;
};

/// Whether the message is beyond `kMaxMessageDepth` before it shows any damage. The parser does not
/// say why it fails.
static bool nestsTooDeeply(std::string_view bytes, const Descriptor &type) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // Each open message, and where it ends. A group has no type here, and ends at a tag.
  std::vector<std::pair<const Descriptor *, int64_t>> open{{&type, bytes.size()}};
  while (!open.empty() && std::ssize(open) - 1 <= kMaxMessageDepth) {
    auto [message, end] = open.back();
    uint32_t tag = stream.CurrentPosition() < end ? stream.ReadTag() : 0;
    const FieldDescriptor *field =
        message ? message->FindFieldByNumber(Wire::GetTagFieldNumber(tag)) : nullptr;
    Wire::WireType kind = Wire::GetTagWireType(tag);
    uint32_t length = 0;
    if (tag == 0 || kind == Wire::WIRETYPE_END_GROUP)
      open.pop_back();
    else if (kind == Wire::WIRETYPE_START_GROUP)
      open.emplace_back(nullptr, end);
    else if (kind == Wire::WIRETYPE_LENGTH_DELIMITED && field && field->message_type() &&
             stream.ReadVarint32(&length))
      open.emplace_back(field->message_type(), stream.CurrentPosition() + int64_t{length});
    else if (!Wire::SkipField(&stream, tag))
      return false;
  }
  return !open.empty();
}

WireReader::WireReader(const SourceFile &source, Fields bulkFields, uint64_t minBytes)
    : source(source), bulkFields(std::move(bulkFields)), minBytes(minBytes) {
  for (std::random_device random; key.size() < kKeyBytes;) {
    uint32_t bits = random();
    key.append(reinterpret_cast<const char *>(&bits), sizeof(bits));
  }
}

bool WireReader::parse(google::protobuf::Message &message) const {
  Result<std::string> bytes = Walker(*this).outline(*message.GetDescriptor());
  return bytes.ok() && message.ParseFromString(*bytes);
}

Status WireReader::checkLimits(const Descriptor &type) const {
  Result<std::string> bytes = Walker(*this).outline(type);
  if (!bytes.ok())
    return bytes.status().code() == kMalformed ? Status() : bytes.status();
  return nestsTooDeeply(*bytes, type) ? nestingError() : Status();
}

std::optional<ByteRange> WireReader::rangeOf(std::string_view field) const {
  if (field.size() != kStandInBytes || !field.starts_with(key))
    return std::nullopt;
  ByteRange range;
  field.copy(reinterpret_cast<char *>(&range), sizeof(range), kKeyBytes);
  return range;
}

Result<std::string> WireReader::restore(std::string_view field) const {
  std::string bytes;
  for (size_t at = field.find(key); at != field.npos; at = field.find(key)) {
    ByteRange range = *rangeOf(field.substr(at, kStandInBytes));
    bytes += field.substr(0, at);
    field.remove_prefix(at + kStandInBytes);
    if (bytes.size() + range.size + field.size() > INT_MAX)
      return invalidArgument(
          "a tensor cannot be larger than 2 GiB, unless it is numbers that fill its shape");
    bytes.resize(bytes.size() + range.size);
    DTF_TRY(source.read(range, &bytes[bytes.size() - range.size]));
  }
  bytes += field;
  return bytes;
}

} // namespace dtf::import
