// Protobuf's wire format, read in place. All of it is inline, since examples have many tiny fields.

#ifndef DTF_FORMATS_RECORDS_WIRE_H
#define DTF_FORMATS_RECORDS_WIRE_H

#include <cstdint>
#include <cstring>
#include <string_view>

namespace dtf::wire {

enum class Type : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

struct Field {
  bool isBytes(uint32_t wanted) const { return number == wanted && type == Type::Bytes; }

  uint32_t number = 0;
  Type type = Type::Varint;
  /// Whichever its type lacks is empty or zero.
  uint64_t value = 0;
  std::string_view bytes;
};

/// Each read returns false if the bytes are malformed or run out.
class Cursor {
public:
  explicit Cursor(std::string_view bytes) : at(bytes.begin()), end(bytes.end()) {}

  bool isAtEnd() const { return at == end; }

  [[gnu::always_inline]] bool readVarint(uint64_t &value) {
    if (at != end && static_cast<int8_t>(*at) >= 0) [[likely]] {
      value = static_cast<uint8_t>(*at++);
      return true;
    }
    value = 0;
    for (int shift = 0; shift < 64 && at != end; shift += 7) {
      auto byte = static_cast<uint8_t>(*at++);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80)
        return true;
    }
    return false;
  }

  bool readFixed(size_t bytes, uint64_t &value) {
    if (left() < bytes)
      return false;
    value = 0;
    std::memcpy(&value, at, bytes);
    at += bytes;
    return true;
  }

  [[gnu::always_inline]] bool read(Field &field) {
    uint64_t tag = 0, length = 0;
    if (!readVarint(tag) || tag > UINT32_MAX)
      return false;
    field = {static_cast<uint32_t>(tag >> 3), static_cast<Type>(tag & 7)};
    if (field.type == Type::Bytes) [[likely]] {
      if (!readVarint(length) || length > left())
        return false;
      field.bytes = {at, length};
      at += length;
      return true;
    }
    if (field.type == Type::Varint)
      return readVarint(field.value);
    return field.type == Type::Fixed32 ? readFixed(4, field.value)
                                       : field.type == Type::Fixed64 && readFixed(8, field.value);
  }

private:
  size_t left() const { return end - at; }

  const char *at, *end;
};

/// Returns false if the message is malformed, or as soon as `visit` does.
template <typename Visitor>
[[gnu::always_inline]] inline bool forEachField(std::string_view message, Visitor &&visit) {
  Field field;
  for (Cursor cursor(message); !cursor.isAtEnd();)
    if (!cursor.read(field) || !visit(field))
      return false;
  return true;
}

} // namespace dtf::wire

#endif // DTF_FORMATS_RECORDS_WIRE_H
