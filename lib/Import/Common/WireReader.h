#ifndef DTF_IMPORT_COMMON_WIREREADER_H
#define DTF_IMPORT_COMMON_WIREREADER_H

#include "dtf/Support/SourceFile.h"

#include <google/protobuf/message.h>

namespace dtf::import {

/// It is protobuf's own.
constexpr int kMaxMessageDepth = 100;

/// Parses a binary protobuf message of any size, and leaves its bulk in the file.
///
/// It walks the wire format and copies out an outline, which is what protobuf parses. In the
/// outline, each large value of a bulk field is a short stand-in that says where the value is. So
/// protobuf's own rules decide what a field holds that occurs twice. Large unknown fields are
/// dropped.
class WireReader {
public:
  /// Each has bytes, or packed numbers of a fixed width.
  using Fields = std::vector<const google::protobuf::FieldDescriptor *>;

  /// `source` must outlive it. A value is large from `minBytes` on.
  WireReader(const SourceFile &source, Fields bulkFields, uint64_t minBytes = kMinParameterBytes);

  /// False if the file is no message of this type, or if `checkLimits` fails.
  bool parse(google::protobuf::Message &message) const;
  /// Fails if the file, taken as this type, is beyond a limit or cannot be read. Damage passes.
  Status checkLimits(const google::protobuf::Descriptor &type) const;

  // These take the bytes that a bulk field has in a parsed message.

  bool hasStandIns(std::string_view field) const { return field.find(key) != field.npos; }
  /// Nothing unless all of the field is one range of the file.
  std::optional<ByteRange> rangeOf(std::string_view field) const;
  /// The field as protobuf alone would have parsed it. It fails beyond 2 GiB.
  Result<std::string> restore(std::string_view field) const;

private:
  class Walker;

  const SourceFile &source;
  const Fields bulkFields;
  const uint64_t minBytes;
  /// A stand-in is this, and then a `ByteRange`. It is random, so that no file has it.
  std::string key;
};

/// The bytes of a repeated field of numbers.
template <typename T>
std::string_view bytesOf(const google::protobuf::RepeatedField<T> &list) {
  return {reinterpret_cast<const char *>(list.data()), list.size() * sizeof(T)};
}

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_WIREREADER_H
