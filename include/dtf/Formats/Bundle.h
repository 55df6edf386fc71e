// A bundle is a header, a program, and perhaps a section of weights. docs/formats.md has the
// layout.

#ifndef DTF_FORMATS_BUNDLE_H
#define DTF_FORMATS_BUNDLE_H

#include "dtf/Support/StoredBytes.h"
#include "dtf/program.pb.h"

namespace dtf {

constexpr uint32_t kBundleVersion = 2;

/// The section of weights and each parameter in it begin on a page.
constexpr uint64_t alignInBundle(uint64_t offset) { return (offset + 4095) / 4096 * 4096; }

/// Whether `bytes` begins as a bundle does.
bool isBundle(std::string_view bytes);
bool isBundleFile(const std::string &path);

/// A bundle without a section of weights: its parameters stay in the files that they name.
Result<std::string> encodeBundle(const proto::Bundle &bundle);
/// The reverse. It checks the version and the checksum.
Result<proto::Bundle> decodeBundle(std::string_view bytes);

/// Any bundle, of which only the program has been read.
struct OpenBundle {
  static Result<OpenBundle> open(const std::string &path);
  /// If the bytes have weights, they are copied to a file in memory.
  static Result<OpenBundle> of(std::string_view bytes);

  /// Its parameters and its trained values name the file that has them.
  proto::Bundle program;
  /// Where the section of weights begins.
  uint64_t weightsOffset = 0;
  /// Keeps a file in memory alive.
  std::shared_ptr<InputFile> copy;
};

std::vector<proto::Constant *> constantsOf(proto::Bundle &bundle);
StoredBytes storedBytesOf(const proto::Parameter &parameter);
void encodeParameter(const StoredBytes &stored, proto::Parameter &parameter);

/// Parses a message that holds programs, whose blocks may nest deeper than protobuf's own limit.
bool parseWithPrograms(std::string_view bytes, google::protobuf::MessageLite &message);

} // namespace dtf

#endif // DTF_FORMATS_BUNDLE_H
